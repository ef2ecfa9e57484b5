package main

// The package "items", for histories.py. It appends each change to the file in ITEMS_LOG. A change of `fixed` needs a
// new object, whose id has its name and the number of the update in ITEMS_STEP.

import (
	"context"
	"encoding/json"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

type items struct {
	mock
}

func note(call, urn, id string, values *structpb.Struct) {
	line := must(json.Marshal(object{"call": call, "name": resource.URN(urn).Name(), "id": id, "values": values.AsMap()}))
	file := must(os.OpenFile(os.Getenv("ITEMS_LOG"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644))
	defer file.Close()
	must(file.Write(append(line, '\n')))
}

func differs(r *rpc.DiffRequest, keys ...string) (changed []string) {
	for _, key := range keys {
		if !proto.Equal(r.OldInputs.GetFields()[key], r.News.GetFields()[key]) {
			changed = append(changed, key)
		}
	}
	return changed
}

func verdict(changed, replaces []string) (*rpc.DiffResponse, error) {
	if len(changed) == 0 {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
	}
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Diffs: changed, Replaces: replaces}, nil
}

func (items) GetSchema(context.Context, *rpc.GetSchemaRequest) (*rpc.GetSchemaResponse, error) {
	const inputs = "size fixed uses bound note"
	text, err := json.Marshal(object{
		"name": "items", "version": "1.0.0",
		"provider": object{"inputProperties": properties("region label")},
		"resources": object{"items:index:Item": object{
			"inputProperties": properties(inputs), "properties": properties(inputs + " handle"),
		}},
	})
	return &rpc.GetSchemaResponse{Schema: string(text)}, err
}

func (items) DiffConfig(_ context.Context, r *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return verdict(differs(r, "region", "label"), differs(r, "region"))
}

func (items) Diff(_ context.Context, r *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return verdict(differs(r, "size", "fixed", "uses", "bound", "note"), differs(r, "fixed", "bound"))
}

func (items) Create(_ context.Context, r *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	if r.Preview {
		return &rpc.CreateResponse{Properties: r.Properties}, nil
	}
	id := resource.URN(r.Urn).Name() + "@" + os.Getenv("ITEMS_STEP")
	note("create", r.Urn, id, r.Properties)
	return &rpc.CreateResponse{Id: id, Properties: with(r.Properties, object{"handle": id})}, nil
}

func (items) Update(_ context.Context, r *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	if !r.Preview {
		note("update", r.Urn, r.Id, r.News)
	}
	return &rpc.UpdateResponse{Properties: with(r.News, object{"handle": r.Id})}, nil
}

func (items) Delete(_ context.Context, r *rpc.DeleteRequest) (*emptypb.Empty, error) {
	note("delete", r.Urn, r.Id, r.Properties)
	return &emptypb.Empty{}, nil
}
