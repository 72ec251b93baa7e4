"""The offline HTML report. It only shows what a saved run holds."""
