package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

//go:embed schema.json
var schema []byte

type provider struct {
	plugin.UnimplementedProvider
	folder string
}

func (*provider) Handshake(context.Context, plugin.ProviderHandshakeRequest) (*plugin.ProviderHandshakeResponse, error) {
	return &plugin.ProviderHandshakeResponse{AcceptSecrets: true, AcceptResources: true}, nil
}

// Attach logs through the address, which shows that it is the engine's.
func (*provider) Attach(address string) error {
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer connection.Close()
	_, err = pulumirpc.NewEngineClient(connection).Log(context.Background(), &pulumirpc.LogRequest{
		Severity: pulumirpc.LogSeverity_WARNING,
		Message:  fmt.Sprintf("attached to process %d", os.Getpid()),
	})
	return err
}

func (*provider) SignalCancellation(context.Context) error {
	return nil
}

func (*provider) GetPluginInfo(context.Context) (plugin.PluginInfo, error) {
	return plugin.PluginInfo{Version: &semver.Version{Major: 1}}, nil
}

func (*provider) GetSchema(context.Context, plugin.GetSchemaRequest) (plugin.GetSchemaResponse, error) {
	return plugin.GetSchemaResponse{Schema: schema}, nil
}

func (*provider) CheckConfig(_ context.Context, req plugin.CheckConfigRequest) (plugin.CheckConfigResponse, error) {
	if !req.News.HasValue("folder") {
		failure := plugin.CheckFailure{Property: "folder", Reason: "notes need a folder"}
		return plugin.CheckConfigResponse{Failures: []plugin.CheckFailure{failure}}, nil
	}
	return plugin.CheckConfigResponse{Properties: req.News}, nil
}

func (*provider) DiffConfig(_ context.Context, req plugin.DiffConfigRequest) (plugin.DiffConfigResponse, error) {
	return diff(req.OldInputs, req.NewInputs, "folder"), nil
}

func (p *provider) Configure(_ context.Context, req plugin.ConfigureRequest) (plugin.ConfigureResponse, error) {
	p.folder = plain(req.Inputs["folder"])
	return plugin.ConfigureResponse{}, os.MkdirAll(p.folder, 0o700)
}

func (*provider) Invoke(_ context.Context, req plugin.InvokeRequest) (plugin.InvokeResponse, error) {
	if req.Tok != "notes:index:countWords" {
		return plugin.InvokeResponse{}, fmt.Errorf("no function %s", req.Tok)
	}
	words := len(strings.Fields(plain(req.Args["text"])))
	return plugin.InvokeResponse{Properties: resource.PropertyMap{"words": resource.NewProperty(float64(words))}}, nil
}

// plain panics on an unknown, so one that arrives outside a preview is noticed.
func plain(value resource.PropertyValue) string {
	if value.IsSecret() {
		return plain(value.SecretValue().Element)
	}
	return value.StringValue()
}

// diff compares the given keys, of which the first needs a replacement.
func diff(olds, news resource.PropertyMap, keys ...resource.PropertyKey) plugin.DiffResult {
	result := plugin.DiffResult{Changes: plugin.DiffNone, DetailedDiff: map[string]plugin.PropertyDiff{}}
	for i, key := range keys {
		if olds[key].DeepEquals(news[key]) {
			continue
		}
		kind := plugin.DiffUpdate
		if i == 0 {
			kind = plugin.DiffUpdateReplace
			result.ReplaceKeys = append(result.ReplaceKeys, key)
		}
		result.Changes = plugin.DiffSome
		result.ChangedKeys = append(result.ChangedKeys, key)
		result.DetailedDiff[string(key)] = plugin.PropertyDiff{Kind: kind}
	}
	return result
}
