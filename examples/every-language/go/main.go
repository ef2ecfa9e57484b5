package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

// The built-in package has no SDK, so these name the outputs that the program reads.

type Directory struct {
	pulumi.CustomResourceState
	Path pulumi.StringOutput `pulumi:"path"`
}

type File struct {
	pulumi.CustomResourceState
	Path   pulumi.StringOutput `pulumi:"path"`
	Sha256 pulumi.StringOutput `pulumi:"sha256"`
}

type Password struct {
	pulumi.CustomResourceState
	Result pulumi.StringOutput `pulumi:"result"`
}

func main() {
	pulumi.Run(declare)
}

func declare(ctx *pulumi.Context) error {
	values := config.New(ctx, "")

	var site Directory
	err := ctx.RegisterResource("purlin:fs:Directory", "site", pulumi.Map{"path": pulumi.String("out")}, &site)
	if err != nil {
		return err
	}

	var page File
	err = ctx.RegisterResource("purlin:fs:File", "page", pulumi.Map{
		"path":    pulumi.Sprintf("%s/index.html", site.Path),
		"content": pulumi.String("<h1>" + values.Require("title") + "</h1>"),
	}, &page)
	if err != nil {
		return err
	}

	var settings File
	err = ctx.RegisterResource("purlin:fs:File", "settings", pulumi.Map{
		"path":    pulumi.Sprintf("%s/settings.env", site.Path),
		"content": pulumi.Sprintf("API_TOKEN=%s", values.RequireSecret("apiToken")),
	}, &settings, pulumi.DependsOn([]pulumi.Resource{&page}))
	if err != nil {
		return err
	}

	var admin Password
	err = ctx.RegisterResource("purlin:random:Password", "admin", pulumi.Map{"length": pulumi.Int(24)}, &admin)
	if err != nil {
		return err
	}

	ctx.Export("page", page.Path)
	ctx.Export("checksum", page.Sha256)
	ctx.Export("adminPassword", admin.Result)
	return nil
}
