//! Target ids such as `gfx90a:xnack+`, and which code runs on which.

use std::fmt::{self, Display, Formatter};

/// The processor numbers of an ELF header's flags, from 0x20 on.
const PROCESSORS: [&str; 64] = [
    "gfx600",
    "gfx601",
    "gfx700",
    "gfx701",
    "gfx702",
    "gfx703",
    "gfx704",
    "",
    "gfx801",
    "gfx802",
    "gfx803",
    "gfx810",
    "gfx900",
    "gfx902",
    "gfx904",
    "gfx906",
    "gfx908",
    "gfx909",
    "gfx90c",
    "gfx1010",
    "gfx1011",
    "gfx1012",
    "gfx1030",
    "gfx1031",
    "gfx1032",
    "gfx1033",
    "gfx602",
    "gfx705",
    "gfx805",
    "gfx1035",
    "gfx1034",
    "gfx90a",
    "gfx940",
    "gfx1100",
    "gfx1013",
    "gfx1150",
    "gfx1103",
    "gfx1036",
    "gfx1101",
    "gfx1102",
    "gfx1200",
    "gfx1250",
    "gfx1151",
    "gfx941",
    "gfx942",
    "",
    "gfx1201",
    "gfx950",
    "",
    "gfx9-generic",
    "gfx10-1-generic",
    "gfx10-3-generic",
    "gfx11-generic",
    "gfx1152",
    "",
    "",
    "gfx1153",
    "gfx12-generic",
    "gfx1251",
    "",
    "",
    "",
    "",
    "gfx9-4-generic",
];

const GENERIC: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    ("gfx11-generic", &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
];

/// A feature that is `None` goes with either setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub processor: String,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl Target {
    pub fn plain(processor: &str) -> Self {
        Self { processor: processor.to_owned(), sramecc: None, xnack: None }
    }

    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.split(':');
        let processor = parts.next().filter(|name| name.starts_with("gfx"))?;
        let mut target = Self::plain(processor);
        for feature in parts {
            let setting = Some(feature.ends_with('+'));
            match feature.strip_suffix(['+', '-'])? {
                "sramecc" => target.sramecc = setting,
                "xnack" => target.xnack = setting,
                _ => return None,
            }
        }
        Some(target)
    }

    pub(crate) fn from_elf_flags(flags: u32, version: u32) -> Self {
        let number = flags & 0xff;
        let name = PROCESSORS.get(number.wrapping_sub(0x20) as usize).filter(|name| !name.is_empty());
        let feature = |v3_bit: u32, shift: u32| match flags >> shift & 3 {
            // Before v4, code without the flag was not known to need the feature off.
            _ if version < 4 => (flags & v3_bit != 0).then_some(true),
            setting => (setting >= 2).then_some(setting == 3),
        };
        let processor = name.map_or_else(|| format!("unknown-{number:#x}"), |&name| name.to_owned());
        Self { processor, sramecc: feature(0x200, 10), xnack: feature(0x100, 8) }
    }

    pub fn is_known(&self) -> bool {
        PROCESSORS.contains(&&*self.processor)
    }

    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    pub fn features_agree(&self, other: &Self) -> bool {
        let agree = |a: Option<bool>, b: Option<bool>| a.zip(b).is_none_or(|(a, b)| a == b);
        agree(self.sramecc, other.sramecc) && agree(self.xnack, other.xnack)
    }

    /// ROCm's rule for code of this target.
    pub fn runs_on(&self, device: &Self) -> bool {
        let covers =
            |(generic, members): &(&str, &[&str])| *generic == self.processor && members.contains(&&*device.processor);
        (self.processor == device.processor || GENERIC.iter().any(covers)) && self.features_agree(device)
    }

    /// Major, minor and stepping: `gfx90a` is 9.0.10.
    pub fn version(&self) -> Option<[u32; 3]> {
        let digits = self.processor.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let rest = u32::from_str_radix(rest, 16).ok()?;
        Some([major.parse().ok()?, rest >> 4, rest & 15])
    }

    /// As `HSA_OVERRIDE_GFX_VERSION` has it.
    pub fn parse_version(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<u32>> = text.trim().split('.').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major, minor @ 0..16, stepping @ 0..16]) => Ok(Self::from_version([major, minor, stepping])),
            _ => Err("expected a version such as 10.3.0".to_owned()),
        }
    }

    pub fn from_version([major, minor, stepping]: [u32; 3]) -> Self {
        Self::plain(&format!("gfx{major}{minor:x}{stepping:x}"))
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        let mut features = [("sramecc", self.sramecc), ("xnack", self.xnack)].into_iter();
        features.try_for_each(|(name, setting)| {
            setting.map_or(Ok(()), |on| write!(f, ":{name}{}", if on { '+' } else { '-' }))
        })
    }
}
