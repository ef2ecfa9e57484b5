about: An object is let go of by reading it, and a resource that was read can become a managed one.
steps:
  - run: up --yes --skip-preview
    cloud: {theirs: {value: 1}, other: {value: 2}}
  - run: up --yes --skip-preview
    env: {V: 2}
  - run: destroy --yes --skip-preview
