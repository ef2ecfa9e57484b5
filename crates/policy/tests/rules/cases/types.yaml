# Each condition is false, so the findings show which resources a rule is about.
rules:
  - {name: short, type: "aws:s3:Bucket", condition: "false"}
  - {name: full, type: "aws:s3/bucket:Bucket", condition: "false"}
  - {name: list, type: ["aws:rds:*", "lab:Thing"], condition: "false"}
  - {name: all-but-providers, type: "*", condition: "false"}
  - {name: providers, type: "pulumi:providers:*", condition: "false"}
  - name: first-case-that-fits
    cases:
      - {type: "aws:s3:Bucket", condition: "true"}
      - {type: "aws:*", condition: "false"}
resources:
  - {name: bucket, type: "aws:s3/bucket:Bucket"}
  - {name: database, type: "aws:rds/instance:Instance"}
  - {name: thing}
  - {name: west, type: "pulumi:providers:aws"}
