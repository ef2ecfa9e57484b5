about: A preview lists reads, imports, discards and leftover deletes as Pulumi does.
steps:
  - run: preview --json
    cloud: {theirs: {value: 1}, spare: {value: as found}}
  - run: up --yes --skip-preview
  - run: preview --json
  - run: up --yes --skip-preview
    env: {V: 2}
    fails: true
  - run: preview --json
    env: {V: 3}
  - run: up --yes --skip-preview
    env: {V: 3}
