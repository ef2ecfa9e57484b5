module example.com/${PROJECT}

go 1.25.11

require github.com/pulumi/pulumi/sdk/v3 v3.256.0
