use purlin_core::Result;
use purlin_keys::recipients;

use crate::context::Context;
use crate::keyring::create_once;

pub fn run(context: &Context) -> Result<()> {
    let (user, terminal) = (&context.keyring.user, context.terminal);
    if recipients::of(user)?.is_empty() && create_once(&user.identity_file, &recipients::generate_identity())?
    {
        terminal.note(format!("Made an age identity in {}", user.identity_file.display()));
        terminal.note("Keep that file to yourself, and back it up. This is its public key:");
    }
    recipients::of(user)?.iter().try_for_each(|recipient| terminal.print(recipient))
}
