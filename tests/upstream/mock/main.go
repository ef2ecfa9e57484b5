// Serves the package "items" under the name pulumi-resource-items, and else "test". It needs only Pulumi's SDK.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
)

type object = map[string]any

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	var provider rpc.ResourceProviderServer = mock{}
	if strings.HasSuffix(os.Args[0], "-items") {
		provider = items{}
	}
	handle := must(rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(server *grpc.Server) error {
		rpc.RegisterResourceProviderServer(server, provider)
		return nil
	}}))
	fmt.Println(handle.Port)
	must(0, <-handle.Done)
}
