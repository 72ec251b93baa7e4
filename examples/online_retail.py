"""From a raw shop log to a verdict: should this gift shop replace its bestseller list?

Usage: python examples/online_retail.py "Online Retail.xlsx"

The data is Online Retail (Chen, Sain and Guo, 2012), from the UCI Machine Learning Repository.
"""

import sys

import recproof as rp

# Postage, carriage, fees and manual entries are sold as if they were products.
NOT_PRODUCTS = ["POST", "DOT", "C2", "M", "BANK CHARGES"]

log = rp.read(sys.argv[1])

# Recommending what a customer has bought before doubles NDCG, but cold customers lose by it.
# The second candidate leaves them the list that they get today.
for candidate in ("buy-again", "fallback:models=buy-again+recent-popular"):
    models = {"current": "recent-popular", "candidate": candidate}
    gate = rp.check(log, models, folds=14, ignore_items=NOT_PRODUCTS, out="online-retail-run")
    print(f"{'Ship' if gate.passed else 'Hold'} {candidate}")
    for finding in gate.findings:
        if finding.check in ("beats", "no-worse"):
            print(f"  {finding.check}, {finding.status}: {finding.message}")

print("The last report is online-retail-run/report.html")
