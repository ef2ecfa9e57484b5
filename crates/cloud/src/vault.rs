//! Calls to HashiCorp Vault.

use purlin_core::{Error, Result};
use reqwest::{Certificate, Identity};
use url::Url;

use purlin_http::{Answer, Call, Redirects, Tls};
use purlin_platform::Variables;

/// The name by which messages refer to a value, and the value.
type Named = (&'static str, String);

pub struct Vault {
    server: Named,
    /// An agent that stands in front of Vault adds its own token.
    token: Option<Named>,
    namespace: Option<String>,
    tls: Tls,
}

impl Vault {
    /// The server that the user's variables name.
    pub fn of_user(variables: &Variables) -> Result<Self> {
        let first = |names: [&'static str; 2]| {
            names.into_iter().find_map(|name| Some((name, variables.text(name)?.to_owned())))
        };
        let unset = || Error::new("Vault's address is not set").hint("set VAULT_ADDR and VAULT_TOKEN");
        Ok(Self {
            server: first(["VAULT_SERVER_URL", "VAULT_ADDR"]).ok_or_else(unset)?,
            token: first(["VAULT_SERVER_TOKEN", "VAULT_TOKEN"]),
            namespace: variables.text("VAULT_NAMESPACE").map(str::to_owned),
            tls: tls(variables)?,
        })
    }

    /// The server at `address`. Only the TLS options come from the user's variables.
    pub fn at(variables: &Variables, address: &str, token: &str, namespace: Option<&str>) -> Result<Self> {
        Ok(Self {
            server: ("`address`", address.to_owned()),
            token: Some(("`login`", token.trim().to_owned())),
            namespace: namespace.map(str::to_owned),
            tls: tls(variables)?,
        })
    }

    pub fn address(&self, path: Vec<String>) -> Result<Url> {
        purlin_http::address(self.server.0, &self.server.1, ["v1".to_owned()].into_iter().chain(path))
    }

    /// `action` is what the token's policy must allow.
    pub fn send(&self, call: Call, action: &str) -> Result<Answer> {
        let mut call = call.header("X-Vault-Request", "true")?;
        // A standby server sends its callers on to the active one.
        call.redirects = Redirects::Anywhere;
        call.tls = self.tls.clone();
        if let Some((_, token)) = &self.token {
            call = call.hiding(token).header("X-Vault-Token", token)?;
        }
        if let Some(namespace) = &self.namespace {
            call = call.header("X-Vault-Namespace", namespace)?;
        }
        call.send().map_err(|failure| match &self.token {
            Some((name, _)) => failure.if_denied(&format!(
                "check that the token in {name} is still valid, and that its policy lets it {action}"
            )),
            None => failure.if_denied("set VAULT_TOKEN; after `vault login`, `vault print token` gives it"),
        })
    }
}

fn tls(variables: &Variables) -> Result<Tls> {
    let authorities = variables.file("VAULT_CACERT")?.map(|pem| {
        let found = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| Error::new("the file in VAULT_CACERT holds no certificate in PEM"))
    });
    let client = variables.file("VAULT_CLIENT_CERT")?.zip(variables.file("VAULT_CLIENT_KEY")?);
    let identity = client.map(|(certificate, key)| {
        let problem = "VAULT_CLIENT_CERT and VAULT_CLIENT_KEY are not a certificate and a key in PEM";
        Identity::from_pem(format!("{certificate}\n{key}").as_bytes()).map_err(|_| Error::new(problem))
    });
    Ok(Tls {
        authorities: authorities.transpose()?.unwrap_or_default(),
        identity: identity.transpose()?,
        skips_verification: variables.is_on("VAULT_SKIP_VERIFY"),
    })
}
