//! The soname that a library's file name stands for.
//!
//! The audit library includes this file. So it uses only `core`, and nothing that could panic or call `memcmp`.

/// `libamdhip64-1a2b3c4d.so.6.4.1`, as a wheel bundles it, has the stem `amdhip64` and the suffix `.so.6`.
#[derive(Clone, Copy)]
pub struct Soname<'a> {
    pub stem: &'a [u8],
    pub suffix: &'a [u8],
}

pub fn starts_with(text: &[u8], start: &[u8]) -> bool {
    text.len() >= start.len() && text.iter().zip(start).all(|(a, b)| a == b)
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// auditwheel adds a dash and eight hexadecimal digits, each time that it repairs a wheel.
fn without_hashes(mut stem: &[u8]) -> &[u8] {
    while let Some((rest, [b'-', digits @ ..])) = stem.split_last_chunk::<9>()
        && digits.iter().all(u8::is_ascii_hexdigit)
    {
        stem = rest;
    }
    stem
}

impl<'a> Soname<'a> {
    /// `None` if the file is not named as a shared library is.
    pub fn of(path: &'a [u8]) -> Option<Self> {
        let [b'l', b'i', b'b', name @ ..] = file_name(path) else { return None };
        let (stem, suffix) = name.split_at_checked(name.iter().position(|&byte| byte == b'.')?)?;
        let length = match suffix {
            [b'.', b's', b'o'] => 3,
            [b'.', b's', b'o', b'.', version @ ..] => 4 + version.iter().take_while(|it| it.is_ascii_digit()).count(),
            _ => return None,
        };
        Some(Self { stem: without_hashes(stem), suffix: suffix.get(..length)? })
    }

    pub fn is_of_rocm(self) -> bool {
        let starts: [&[u8]; 7] = [b"amdhip", b"amd_", b"hip", b"roc", b"hsa-", b"rccl", b"MIOpen"];
        let others: [&[u8]; 4] = [b"rock", b"hiper", b"hipi", b"hippo"];
        let has = |start: &&[u8]| starts_with(self.stem, start);
        self.stem.len() > 3 && starts.iter().any(has) && !others.iter().any(has)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_and_minor_versions_are_no_part_of_a_soname() {
        let plain = |path: &str| Soname::of(path.as_bytes()).map(|it| [it.stem, it.suffix].concat());
        for (path, soname) in [
            ("/wheel.libs/libamdhip64-1a2b3c4d.so.6.4.1", "amdhip64.so.6"),
            ("libhsa-runtime64-0123abcd-89abcdef.so.1", "hsa-runtime64.so.1"),
            ("librocprofiler-register.so", "rocprofiler-register.so"),
            ("librocm-core.so.10", "rocm-core.so.10"),
        ] {
            assert_eq!(plain(path), Some(soname.into()));
        }
        assert_eq!(["rocblas.so", "librocblas.a", "librocblas.sorted", "lib"].map(plain), [None, None, None, None]);
    }
}
