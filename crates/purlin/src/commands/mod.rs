//! One file for each command.

mod about;
mod age_recipient;
mod api;
mod artifact;
mod cancel;
mod comment;
mod completion;
mod config;
mod console;
mod deployment;
mod destroy;
mod drift;
mod env;
mod erase_secrets;
mod graph;
mod import;
mod install;
mod login;
mod man;
mod new;
mod package;
mod plan;
mod plugin;
mod policy;
mod preview;
mod refresh;
mod run_plugin;
mod schema;
mod serve;
pub mod shim;
mod stack;
mod state;
mod status;
mod test;
mod up;
mod watch;
mod worker;

use clap::Subcommand;
use purlin_core::Result;
use purlin_workspace::Workspace;

#[derive(Subcommand)]
pub enum Command {
    /// Start a project from a template
    New(new::New),
    /// Install the project's dependencies and plugins
    Install(install::Install),
    /// Make the stack's resources match the program
    #[command(alias = "update")]
    Up(up::Up),
    /// Show what `up` would do
    #[command(alias = "pre")]
    Preview(preview::Preview),
    /// Deploy each time that a file is saved, and ask before anything is deleted or replaced
    Watch(watch::Watch),
    /// Bring the state in line with the real resources
    Refresh(refresh::Refresh),
    /// Delete the stack's resources
    #[command(aliases = ["down", "dn"])]
    Destroy(destroy::Destroy),
    /// Show, sign or verify a saved plan
    #[command(subcommand)]
    Plan(plan::PlanCommand),
    /// Write or check the manifests of what a build has made
    #[command(subcommand)]
    Artifact(artifact::ArtifactCommand),
    /// Post a preview on a pull request, or update the one that is there
    Comment(comment::Comment),
    /// Write, test, publish and enable policy packs
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    /// Deploy a throwaway stack, check it and destroy it, or check the program on mocks
    Test(test::Test),
    /// Show each stack's last update, and whether what it reads has changed since
    Status(status::Status),
    /// Show how the real resources differ from the state, and write nothing. Exits with 7 if they do
    Drift(drift::Drift),
    /// Draw the stacks, or one stack's resources
    Graph(graph::Graph),
    /// Take over resources that exist already
    Import(import::Import),
    /// Release the lock of a run that has died
    Cancel(cancel::Cancel),
    /// Show or manage stacks
    Stack(stack::StackCommand),
    /// Show or change the stack's settings
    Config(config::Config),
    /// Manage environments: settings and secrets for stacks, Terraform and any command
    #[command(alias = "esc")]
    Env(env::EnvCommand),
    /// Edit the state, without touching any real resource
    State(state::StateCommand),
    /// Install, list, run or remove plugins and providers
    Plugin(plugin::PluginCommand),
    /// Describe a provider or component, or generate types for it
    #[command(subcommand)]
    Package(package::PackageCommand),
    /// Show a type's inputs and outputs
    Schema(schema::SchemaCommand),
    /// Browse the backend's stacks and environments in a browser
    Console(console::Console),
    /// Run a server: a backend with roles, deployments, webhooks and a console
    Serve(Box<serve::Serve>),
    /// Run deployments for servers that share a PostgreSQL database
    Worker(worker::Worker),
    /// Follow, approve or cancel the server's deployments
    #[command(subcommand)]
    Deployment(deployment::DeploymentCommand),
    /// Call the server's API
    Api(api::Api),
    /// Choose the backend, where state is kept
    Login(login::Login),
    /// Forget the backend that `login` chose
    Logout(login::Logout),
    /// Show the user and the backend
    Whoami(login::Whoami),
    /// Print your age public key, making an identity first if you have none
    AgeRecipient,
    /// Link the name `pulumi` to purlin, for tools that run Pulumi
    Shim(shim::Shim),
    /// Print the version
    Version(about::Version),
    /// Describe this installation, project and stack
    About(about::About),
    /// Print a script that completes commands in a shell
    #[command(alias = "completion")]
    GenCompletion(completion::Completion),
    /// Write a man page for each command
    GenMan(man::Man),
    #[command(hide = true)]
    RunPlugin(run_plugin::RunPlugin),
}

impl Command {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        match self {
            Command::New(command) => command.run(workspace),
            Command::Install(command) => command.run(workspace),
            Command::RunPlugin(command) => command.run(workspace),
            Command::Up(command) => command.run(workspace),
            Command::Preview(command) => command.run(workspace),
            Command::Watch(command) => command.run(workspace),
            Command::Refresh(command) => command.run(workspace),
            Command::Destroy(command) => command.run(workspace),
            Command::Plan(command) => command.run(workspace),
            Command::Artifact(command) => command.run(workspace),
            Command::Comment(command) => command.run(workspace),
            Command::Policy(command) => command.run(workspace),
            Command::Test(command) => command.run(workspace),
            Command::Status(command) => command.run(workspace),
            Command::Drift(command) => command.run(workspace),
            Command::Graph(command) => command.run(workspace),
            Command::Import(command) => command.run(workspace),
            Command::Cancel(command) => command.run(workspace),
            Command::Stack(command) => command.run(workspace),
            Command::Config(command) => command.run(workspace),
            Command::Env(command) => command.run(workspace),
            Command::State(command) => command.run(workspace),
            Command::Plugin(command) => command.run(workspace),
            Command::Package(command) => command.run(workspace),
            Command::Schema(command) => command.run(workspace),
            Command::Console(command) => command.run(workspace),
            Command::Serve(command) => command.run(workspace),
            Command::Worker(command) => command.run(workspace),
            Command::Deployment(command) => command.run(workspace),
            Command::Api(command) => command.run(workspace),
            Command::Login(command) => command.run(workspace),
            Command::Logout(command) => command.run(workspace),
            Command::Whoami(command) => command.run(workspace),
            Command::AgeRecipient => age_recipient::run(workspace),
            Command::Shim(command) => command.run(workspace),
            Command::Version(command) => command.run(workspace),
            Command::About(command) => command.run(workspace),
            Command::GenCompletion(command) => command.run(workspace),
            Command::GenMan(command) => command.run(workspace),
        }
    }
}
