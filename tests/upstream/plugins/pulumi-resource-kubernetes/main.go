// Pulumi's Kubernetes provider. Its own command embeds a schema that its module lacks, so this one serves none.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	provider.Serve("kubernetes", "4.25.0", []byte("{}"), nil)
}
