//! How clouds refuse a create because its name is in use. Providers pass their errors on only as text.

use purlin_core::Error;
use purlin_core::provider::Failure;

/// The codes that do not say "already exists". Those that start with 42 are PostgreSQL's.
const CODES: [&str; 17] = [
    "42710",
    "42P04",
    "42P06",
    "42P07",
    "BucketAlreadyOwnedByYou",
    "DuplicateLoadBalancerName",
    "DuplicateTargetGroupName",
    "DuplicateTrustStoreName",
    "EEXIST",
    "FileExistsError",
    "InvalidGroup.Duplicate",
    "InvalidKeyPair.Duplicate",
    "InvalidPlacementGroup.Duplicate",
    "QueueNameExists",
    "RepositoryNameExistsException",
    "ResourceExistsException",
    "ResourceInUseException",
];

/// For a create that changed nothing.
pub fn refused_create(error: Error) -> Failure {
    if error.diagnostics.iter().any(|diagnostic| says_taken(&diagnostic.message)) {
        Failure::NameTaken(error)
    } else {
        Failure::Refused(error)
    }
}

fn says_taken(message: &str) -> bool {
    let mut words = message.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.');
    // This covers the phrase, and codes such as EntityAlreadyExists and ALREADY_EXISTS.
    message.replace([' ', '_'], "").to_lowercase().contains("alreadyexist")
        || words.any(|word| CODES.contains(&word.trim_end_matches('.')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_taken_name_counts() {
        let taken = [
            "StatusCode: 409, EntityAlreadyExists: Role with name ci",
            "api error BucketAlreadyOwnedByYou: Your previous request succeeded",
            "api error InvalidGroup.Duplicate: web",
            "ResourceConflictException: Function already exist: f",
            "configmaps \"c\" already exists",
            "pq: la base de données « a » existe déjà (42P04)",
        ];
        assert_eq!(taken.map(says_taken), [true; 6]);
        let others = [
            "OperationAborted: A conflicting operation is in progress",
            "the parent no longer exists",
            "DependencyViolation: the address is in use",
            "the token has already expired",
            "request 0042710 failed: duplicate tag keys",
        ];
        assert_eq!(others.map(says_taken), [false; 5]);
    }
}
