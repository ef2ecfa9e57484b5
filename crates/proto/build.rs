fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = [
        "value.proto",
        "options.proto",
        "provider.proto",
        "language.proto",
        "monitor.proto",
        "engine.proto",
        "status.proto",
        "analyzer.proto",
        "terraform.proto",
    ];
    let descriptors = protox::compile(files, ["proto"])?;
    tonic_prost_build::configure().btree_map(".").bytes(".").compile_fds(descriptors)?;
    Ok(())
}
