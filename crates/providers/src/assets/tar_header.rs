//! Tar headers, byte for byte as Pulumi writes them. They are hashed, so a library's own choices will not do.

const BLOCK: usize = 512;
const NAME_SIZE: usize = 100;
const PREFIX_SIZE: usize = 155;

/// A plain header where the name fits one, and otherwise an extended header in front of it.
pub fn for_file(name: &str, size: u64) -> Vec<u8> {
    let header = |prefix: &str, name: &str| block(prefix, name, 0o600, size, b'0');
    if let Some((prefix, name)) = split(name) {
        return header(prefix, name);
    }
    let record = path_record(name);
    let (folder, file) =
        name.rsplit_once('/').map_or((String::new(), name), |(folder, file)| (format!("{folder}/"), file));
    let label = shortened(&format!("{folder}PaxHeaders.0/{file}"));
    let extension = block("", label.trim_end_matches('/'), 0, record.len() as u64, b'x');
    [&extension, record.as_bytes(), padding(record.len() as u64), &header("", &shortened(name))].concat()
}

pub fn padding(size: u64) -> &'static [u8] {
    &[0; BLOCK][..(size.next_multiple_of(BLOCK as u64) - size) as usize]
}

fn split(name: &str) -> Option<(&str, &str)> {
    if !name.is_ascii() {
        return None;
    }
    if name.len() <= NAME_SIZE {
        return Some(("", name));
    }
    let slash = name[..name.len().min(PREFIX_SIZE + 1)].rfind('/').filter(|slash| *slash > 0)?;
    Some((&name[..slash], &name[slash + 1..])).filter(|(_, rest)| (1..=NAME_SIZE).contains(&rest.len()))
}

fn shortened(name: &str) -> String {
    name.chars().filter(char::is_ascii).take(NAME_SIZE).collect()
}

/// `LENGTH path=NAME\n`, where the length counts its own digits.
fn path_record(name: &str) -> String {
    let rest = format!(" path={name}\n");
    let length =
        (rest.len()..).find(|length| length.to_string().len() + rest.len() == *length).unwrap_or_default();
    format!("{length}{rest}")
}

fn block(prefix: &str, name: &str, mode: u32, size: u64, kind: u8) -> Vec<u8> {
    let mut block = vec![0; BLOCK];
    let mut put =
        |offset: usize, text: &str| block[offset..offset + text.len()].copy_from_slice(text.as_bytes());
    put(0, name);
    // Mode, owner, group, size and time, and then spaces where the checksum will go.
    put(100, &format!("{mode:07o}\0{0:07o}\0{0:07o}\0{size:011o}\0{0:011o}\0        ", 0));
    put(257, "ustar\x0000");
    if kind == b'0' {
        put(329, "0000000\x000000000");
    }
    put(345, prefix);
    block[156] = kind;
    let checksum: u32 = block.iter().map(|byte| u32::from(*byte)).sum();
    block[148..156].copy_from_slice(format!("{checksum:06o}\0 ").as_bytes());
    block
}
