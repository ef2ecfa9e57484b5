//! `Purlin.yaml` as it is written. The comments are what editors show.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde_json::Value as Json;

use crate::form::{Either, OneOrMany, Text};

/// What a project says to purlin and not to Pulumi.
#[derive(JsonSchema)]
#[schemars(title = "Purlin.yaml", deny_unknown_fields)]
pub struct File {
    /// The version of this file's format.
    #[schemars(extend("enum" = [1, "1", null]))]
    pub version: Option<Text>,
    /// For each package, whether Pulumi's plugin or Terraform's provider serves it.
    pub providers: Option<BTreeMap<String, Either<Kind, Provider>>>,
    /// The most calls at a time, for a package (aws), a type (aws:iam:Role) or a pattern (aws:route53:*).
    pub concurrency: Option<BTreeMap<String, NonZeroUsize>>,
    /// Outputs that go to an environment after each update.
    pub publish: Option<OneOrMany<Publication>>,
    /// Resources that one stack manages for all of the project's stacks.
    pub shared: Option<Shared>,
    /// Inputs for every resource of a type, such as aws:rds:Instance. The program's own win.
    pub defaults: Option<Defaults>,
    /// What tells the objects of a type apart. Of several entries, the first whose properties a resource has applies.
    pub identity: Option<BTreeMap<String, OneOrMany<Identity>>>,
    /// Who may sign plans: a name, and a public key or its file.
    pub signers: Option<BTreeMap<String, String>>,
    /// Settings for single stacks, by name.
    pub stacks: Option<BTreeMap<String, Option<Stack>>>,
    /// The projects that `--all` runs, each as its folder.
    pub projects: Option<Vec<Either<Text, Project>>>,
    /// Named sets of optional projects, for `--variant`.
    pub variants: Option<BTreeMap<String, Option<OneOrMany<Text>>>>,
}

type Defaults = BTreeMap<String, Option<BTreeMap<String, Json>>>;

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub enum Kind {
    Pulumi,
    Terraform,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Provider {
    /// With a `source` or a `version`, it is `terraform`.
    pub kind: Option<Kind>,
    /// A Terraform provider's address, such as hashicorp/aws.
    pub source: Option<String>,
    /// A constraint on a Terraform provider's version, such as "~> 6.0".
    pub version: Option<Text>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Identity {
    /// The properties that together name an object. A `?` follows one that may be left out.
    pub names: Option<Vec<Text>>,
    /// For a type whose objects have no such name. Default: named.
    #[schemars(extend("enum" = ["named", "minted", "part", "virtual", null]))]
    pub kind: Option<String>,
    /// Any text that is the same for all types that mean one kind of object.
    pub family: Option<Text>,
    /// Within what a name is unique. Default: region.
    #[schemars(extend("enum" = ["region", "account", "world", null]))]
    pub reach: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Publication {
    /// PROJECT/NAME, in which ${project} and ${stack} are filled in.
    pub environment: String,
    /// The outputs' names, or a mapping from names in the environment to them.
    pub outputs: Either<Vec<Text>, BTreeMap<String, Text>>,
    /// The path in the environment's values under which they go.
    pub under: Option<String>,
    /// Also exports each output as a variable whose name starts so, such as TF_VAR_.
    pub prefix: Option<Text>,
    /// The stacks that publish. Default: all.
    pub stacks: Option<Vec<Text>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Shared {
    /// The stack that manages them. Default: shared.
    pub stack: Option<Text>,
    /// Logical names, and patterns of URNs.
    pub resources: Vec<Text>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
pub struct Stack {
    /// Inputs for every resource of a type, which win over the `defaults` for all stacks.
    pub defaults: Option<Defaults>,
    /// Whether the stack is changed only by a saved plan, and who must sign that.
    #[schemars(with = "Either<bool, Requirement>", default)]
    pub require_plan: bool,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
pub struct Requirement {
    /// How many signers must have signed. Default: 1.
    pub signatures: Option<usize>,
    /// Those of `signers` who count. Default: all.
    pub signers: Option<Vec<Text>>,
    /// Whether the program's files must be the ones that the plan was made from.
    pub same_program: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Project {
    /// The project's folder, from this file's.
    pub dir: Text,
    /// The projects that must run before it.
    pub needs: Option<OneOrMany<Text>>,
    /// Whether it runs only in a variant that names it.
    pub optional: Option<bool>,
}
