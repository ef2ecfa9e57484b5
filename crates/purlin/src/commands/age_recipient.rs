use purlin_core::Result;
use purlin_keys::recipients;
use purlin_workspace::Workspace;
use purlin_workspace::keyring::create_once;

pub fn run(workspace: &Workspace) -> Result<()> {
    let (user, ui) = (&workspace.keyring.user, workspace.ui.as_ref());
    if recipients::of(user)?.is_empty() && create_once(&user.identity_file, &recipients::generate_identity())?
    {
        ui.note(format!("Made an age identity in {}", user.identity_file.display()));
        ui.note("Keep that file to yourself, and back it up. This is its public key:");
    }
    recipients::of(user)?.iter().try_for_each(|recipient| ui.print(recipient))
}
