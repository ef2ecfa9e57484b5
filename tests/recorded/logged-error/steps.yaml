about: An error that the program only logs does not fail the update.
steps:
  - run: up --yes --skip-preview
  - run: up --yes --skip-preview
    env: {V: 2}
