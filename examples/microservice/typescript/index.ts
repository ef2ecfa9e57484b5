import * as pulumi from "@pulumi/pulumi";
import { Service } from "./microservice";

class Password extends pulumi.CustomResource {
  declare readonly result: pulumi.Output<string>;

  constructor(name: string) {
    super("purlin:random:Password", name, { result: undefined });
  }
}

class File extends pulumi.CustomResource {
  constructor(name: string, path: string, content: pulumi.Input<string>) {
    super("purlin:fs:File", name, { path, content });
  }
}

const databasePassword = new Password("databasePassword");

const invoices = new Service("invoices", {
  command: "/usr/local/bin/invoices",
  port: 8002,
  environment: { DATABASE_PASSWORD: databasePassword.result },
});

// The method runs in the Python package. Its result holds the token, so this file's content is secret.
new File("client", "out/client.env", invoices.clientSettings("INVOICES"));

export const url = invoices.url;
export const token = invoices.token;
