# A site with every kind of test, as docs/testing.md describes them:
#
#   python -m unittest                        # the SDK's own mocks
#   purlin test --mock                        # Purlin.test.yaml
#   purlin test -- python check_site.py       # a throwaway stack
#   purlin test --chaos --seed 1
name: tested-site
runtime: python
config:
  greeting: {type: string, default: Hello}
