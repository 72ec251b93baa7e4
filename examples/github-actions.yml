# Copy this to .github/workflows/recproof.yml. It expects a recproof.toml at the top of the
# repository, and a requirements.txt that installs recproof and your own model.
name: recproof

on:
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
      - run: pip install -r requirements.txt
      - name: Run the gate
        run: recproof check recproof.toml --out run --junit run/checks.xml --markdown run/checks.md
      - name: Show the findings on the run's page
        if: ${{ !cancelled() && hashFiles('run/checks.md') != '' }}
        run: cat run/checks.md >> "$GITHUB_STEP_SUMMARY"
      # The report shows some users' histories, unless [evaluate] has user_data = false.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: recproof
          path: |
            run/report.html
            run/checks.xml
