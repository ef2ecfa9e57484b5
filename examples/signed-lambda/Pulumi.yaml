# A function whose code was built elsewhere. docs/plans.md deploys it by a signed plan.
name: signed-lambda
runtime: yaml

resources:
  role:
    type: aws:iam:Role
    properties:
      assumeRolePolicy:
        fn::toJSON:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: sts:AssumeRole
              Principal: {Service: lambda.amazonaws.com}

  handler:
    type: aws:lambda:Function
    properties:
      role: ${role.arn}
      runtime: python3.12
      handler: handler.main
      memorySize: 128
      code:
        fn::fileArchive: ${artifacts:handler.path}

outputs:
  function: ${handler.name}
