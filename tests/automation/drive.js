// Drives stacks with the official Node Automation API. Usage: node drive.js SCENARIO. Prints what it saw, as JSON.

const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");

const { LocalWorkspace, Stack } = pulumi.automation;

async function program() {
  const config = new pulumi.Config();
  const thing = new pulumi.CustomResource("lab:index:Thing", "a", { value: config.require("colour") });
  return { colour: thing.value, password: config.requireSecret("password") };
}

const inline = (run = program) => LocalWorkspace.createStack({ stackName: "dev", projectName: "demo", program: run });

function local() {
  fs.writeFileSync("index.js", `const pulumi = require("@pulumi/pulumi");\nmodule.exports = ${program};\n`);
  return LocalWorkspace.createStack({ stackName: "dev", workDir: "." });
}

async function life(stack) {
  const seen = { events: [] };
  const workspace = stack.workspace;
  await stack.setAllConfig({ colour: { value: "teal" }, spare: { value: "x" } });
  await stack.setConfig("password", { value: "s3cr3t", secret: true });
  await stack.setConfig("db.port", { value: "5432" }, true);
  await stack.removeAllConfig(["spare"]);
  seen.config = await stack.getAllConfig();

  seen.preview = (await stack.preview()).changeSummary;
  seen.outputs = (await stack.up({ userAgent: "drive", onEvent: (event) => seen.events.push(event) })).outputs;
  seen.info = await stack.info();
  seen.previewRefresh = (await stack.previewRefresh()).changeSummary;
  await stack.refresh();

  const state = await stack.exportStack();
  await stack.importStack(state);
  seen.exported = state.deployment.resources.map((each) => each.type);
  await stack.setTag("owner", "platform");
  seen.tag = await stack.getTag("owner");
  seen.backend = (await workspace.whoAmI()).url;

  seen.previewDestroy = (await stack.previewDestroy()).changeSummary;
  await stack.destroy();
  seen.history = (await stack.history()).map((each) => each.kind);
  await stack.rename({ stackName: "old" });
  seen.renamed = (await workspace.listStacks()).map((each) => each.name);
  await workspace.removeStack("old");
  seen.left = await workspace.listStacks();
  return seen;
}

const failure = (attempt) =>
  attempt.then(
    () => null,
    (error) => ({ name: error.name, message: error.message }),
  );

async function errors() {
  const seen = {};
  const stack = await inline(async () => {
    throw new Error("the program gave up");
  });
  seen.missing = await failure(Stack.select("absent", stack.workspace));
  seen.twice = await failure(Stack.create("dev", stack.workspace));
  seen.thrown = await failure(stack.up());
  // While its program runs, an update holds the lock.
  await stack.up({
    program: async () => {
      seen.concurrent = await failure(stack.refresh());
    },
  });
  return seen;
}

const scenarios = { inline: () => inline().then(life), local: () => local().then(life), errors };
scenarios[process.argv[2]]().then((seen) => console.log(JSON.stringify(seen)));
