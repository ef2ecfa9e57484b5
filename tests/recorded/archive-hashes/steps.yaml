about: Long names, accents, nested bundles and archive files hash as they do in Pulumi.
steps:
  - run: up --yes --skip-preview
    files: {site/a.txt: a, site/a/b.txt: b, site/Z: z}
