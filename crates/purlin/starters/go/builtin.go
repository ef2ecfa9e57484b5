// Types for two of purlin's built-in resources. `purlin schema purlin` lists the rest.

package main

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// Password is a random password, which stays the same from one deployment to the next.
type Password struct {
	pulumi.CustomResourceState

	Result pulumi.StringOutput `pulumi:"result"`
}

type PasswordArgs struct {
	Length pulumi.IntInput
}

func NewPassword(ctx *pulumi.Context, name string, args PasswordArgs, opts ...pulumi.ResourceOption) (*Password, error) {
	var password Password
	inputs := pulumi.Map{"length": args.Length}
	return &password, ctx.RegisterResource("purlin:random:Password", name, inputs, &password, opts...)
}

// File is a file on the machine that runs purlin.
type File struct {
	pulumi.CustomResourceState

	Path   pulumi.StringOutput `pulumi:"path"`
	Sha256 pulumi.StringOutput `pulumi:"sha256"`
}

type FileArgs struct {
	Path    pulumi.StringInput
	Content pulumi.StringInput
}

func NewFile(ctx *pulumi.Context, name string, args FileArgs, opts ...pulumi.ResourceOption) (*File, error) {
	var file File
	inputs := pulumi.Map{"path": args.Path, "content": args.Content}
	return &file, ctx.RegisterResource("purlin:fs:File", name, inputs, &file, opts...)
}
