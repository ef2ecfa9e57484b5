// A provider on Pulumi's bridge whose one resource copies an asset to a path, as a Lambda's code is uploaded.
package main

import (
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	shim "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfshim/sdk-v2"
)

func upload(_ context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
	content, err := os.ReadFile(data.Get("source").(string))
	if err != nil {
		return diag.FromErr(err)
	}
	data.SetId(data.Get("target").(string))
	return diag.FromErr(os.WriteFile(data.Id(), content, 0o644))
}

func read(_ context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
	if _, err := os.Stat(data.Id()); err != nil {
		data.SetId("")
	}
	return nil
}

func remove(_ context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
	return diag.FromErr(os.Remove(data.Id()))
}

func main() {
	resource := &schema.Resource{
		Schema: map[string]*schema.Schema{
			"source": {Type: schema.TypeString, Required: true},
			"target": {Type: schema.TypeString, Required: true, ForceNew: true},
		},
		CreateContext: upload, UpdateContext: upload, ReadContext: read, DeleteContext: remove,
	}
	source := &tfbridge.SchemaInfo{Asset: &tfbridge.AssetTranslation{Kind: tfbridge.FileAsset}}
	tfbridge.Main("files", "1.0.0", tfbridge.ProviderInfo{
		P:    shim.NewProvider(&schema.Provider{ResourcesMap: map[string]*schema.Resource{"files_copy": resource}}),
		Name: "files", Version: "1.0.0",
		Resources: map[string]*tfbridge.ResourceInfo{
			"files_copy": {Tok: "files:index:Copy", Fields: map[string]*tfbridge.SchemaInfo{"source": source}},
		},
	}, []byte("{}"))
}
