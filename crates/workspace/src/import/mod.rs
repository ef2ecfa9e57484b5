//! What `import` takes over, and the code that declares it.

pub mod code;
pub mod specs;
