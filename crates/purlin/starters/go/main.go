package main

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		port, err := config.New(ctx, "").TryInt("port")
		if errors.Is(err, config.ErrMissingVar) {
			port = 8000
		} else if err != nil {
			return err
		}

		password, err := NewPassword(ctx, "adminPassword", PasswordArgs{Length: pulumi.Int(24)})
		if err != nil {
			return err
		}

		// The password makes this content secret, so only the file's owner can read it.
		settings, err := NewFile(ctx, "settings", FileArgs{
			Path:    pulumi.Sprintf("out/%s.env", ctx.Stack()),
			Content: pulumi.Sprintf("PORT=%d\nADMIN_PASSWORD=%s\n", port, password.Result),
		})
		if err != nil {
			return err
		}

		ctx.Export("settingsFile", settings.Path)
		ctx.Export("adminPassword", password.Result)
		return nil
	})
}
