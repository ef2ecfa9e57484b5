import * as pulumi from "@pulumi/pulumi";
import { File, Password } from "./builtin";

const port = new pulumi.Config().getNumber("port") ?? 8000;

const password = new Password("adminPassword", { length: 24 });

// The password makes this content secret, so only the file's owner can read it.
const settings = new File("settings", {
  path: `out/${pulumi.getStack()}.env`,
  content: pulumi.interpolate`PORT=${port}\nADMIN_PASSWORD=${password.result}\n`,
});

export const settingsFile = settings.path;
export const adminPassword = password.result;
