about: A provider whose configuration is unknown previews its resources.
steps:
  - run: preview --json
  - run: up --yes --skip-preview
  - run: preview --json
    env: {V: 2}
  - run: destroy --yes --skip-preview
