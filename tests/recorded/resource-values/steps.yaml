about: Resources, nulls and numbers as inputs and outputs, and a renamed provider.
steps:
  - run: up --yes --skip-preview
  - run: up --yes --skip-preview
    env: {V: 2}
