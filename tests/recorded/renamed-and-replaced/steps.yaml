about: A resource that is renamed and replaced at once, in both orders, with a dependant left out.
steps:
  - run: up --yes --skip-preview
  - run: up --yes --skip-preview
    env: {V: 2}
  - run: up --yes --skip-preview --target urn:pulumi:dev::demo::lab:index:Thing::a2
    env: {V: 3}
  - run: up --yes --skip-preview
    env: {V: 3}
