package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
)

// A note is a file in the provider's folder. Its title is the file's name, and its id.

func (p *provider) path(id resource.ID) string {
	return filepath.Join(p.folder, string(id))
}

func (p *provider) outputs(id resource.ID, inputs resource.PropertyMap) resource.PropertyMap {
	outputs := inputs.Copy()
	outputs["path"] = resource.NewProperty(p.path(id))
	outputs["pin"] = resource.MakeSecret(resource.NewProperty("s3cr3t-of-" + string(id)))
	return outputs
}

func (p *provider) write(id resource.ID, inputs resource.PropertyMap) error {
	return os.WriteFile(p.path(id), []byte(plain(inputs["text"])), 0o600)
}

func (*provider) Check(_ context.Context, req plugin.CheckRequest) (plugin.CheckResponse, error) {
	if title := req.News["title"]; title.IsString() && strings.Contains(title.StringValue(), "/") {
		failure := plugin.CheckFailure{Property: "title", Reason: "cannot hold a slash"}
		return plugin.CheckResponse{Failures: []plugin.CheckFailure{failure}}, nil
	}
	return plugin.CheckResponse{Properties: req.News}, nil
}

func (*provider) Diff(_ context.Context, req plugin.DiffRequest) (plugin.DiffResponse, error) {
	return diff(req.OldOutputs, req.NewInputs, "title", "text"), nil
}

func (p *provider) Create(_ context.Context, req plugin.CreateRequest) (plugin.CreateResponse, error) {
	if req.Preview {
		outputs := req.Properties.Copy()
		outputs["path"] = resource.MakeComputed(resource.NewProperty(""))
		return plugin.CreateResponse{Properties: outputs}, nil
	}
	id := resource.ID(plain(req.Properties["title"]))
	if err := p.write(id, req.Properties); err != nil {
		return plugin.CreateResponse{}, err
	}
	outputs := p.outputs(id, req.Properties)
	if id == "smudged" {
		return plugin.CreateResponse{}, halfMade(id, outputs, "the ink ran")
	}
	return plugin.CreateResponse{ID: id, Properties: outputs}, nil
}

func halfMade(id resource.ID, outputs resource.PropertyMap, reason string) error {
	properties, err := plugin.MarshalProperties(outputs, plugin.MarshalOptions{KeepSecrets: true})
	if err != nil {
		return err
	}
	details := &pulumirpc.ErrorResourceInitFailed{Id: string(id), Properties: properties, Reasons: []string{reason}}
	return rpcerror.WithDetails(rpcerror.New(codes.Unknown, reason), details)
}

func (p *provider) Read(_ context.Context, req plugin.ReadRequest) (plugin.ReadResponse, error) {
	content, err := os.ReadFile(p.path(req.ID))
	if errors.Is(err, os.ErrNotExist) {
		return plugin.ReadResponse{}, nil
	} else if err != nil {
		return plugin.ReadResponse{}, err
	}
	text := resource.NewProperty(string(content))
	if req.Inputs["text"].IsSecret() {
		text = resource.MakeSecret(text)
	}
	inputs := resource.PropertyMap{"title": resource.NewProperty(string(req.ID)), "text": text}
	result := plugin.ReadResult{ID: req.ID, Inputs: inputs, Outputs: p.outputs(req.ID, inputs)}
	return plugin.ReadResponse{ReadResult: result}, nil
}

func (p *provider) Update(_ context.Context, req plugin.UpdateRequest) (plugin.UpdateResponse, error) {
	response := plugin.UpdateResponse{Properties: p.outputs(req.ID, req.NewInputs)}
	if req.Preview {
		return response, nil
	}
	return response, p.write(req.ID, req.NewInputs)
}

func (p *provider) Delete(_ context.Context, req plugin.DeleteRequest) (plugin.DeleteResponse, error) {
	return plugin.DeleteResponse{}, os.Remove(p.path(req.ID))
}
