# Save as .github/workflows/tracker.yml in the repository that holds tracker.toml and baseline.json.
# Set the repository variable SIAM_PLUGINS_URL to the git URL of siam-plugins.
name: tracker
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "siam-plugins[all] @ git+$URL"
        env:
          URL: ${{ vars.SIAM_PLUGINS_URL }}
      - run: siam-plugins check --settings tracker.toml --against baseline.json --junit check.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tracker-check
          path: check.xml
