//! AMD's chips by their PCI device ids. Older kernels do not name the processor, nor does any for a card that its
//! compute driver has not taken on.

use std::ops::RangeInclusive;

pub struct Chip {
    ids: &'static [RangeInclusive<u16>],
    pub processor: &'static str,
    pub name: &'static str,
}

macro_rules! chips {
    ($($processor:literal $name:literal $($first:literal - $last:literal),+;)*) => {
        &[$(Chip { ids: &[$($first..=$last),+], processor: $processor, name: $name }),*]
    };
}

const CHIPS: &[Chip] = chips! {
    "gfx700"  "Kaveri"           0x1304 - 0x131d;
    "gfx701"  "Hawaii"           0x67a0 - 0x67bf;
    "gfx801"  "Carrizo"          0x9870 - 0x9877;
    "gfx802"  "Tonga"            0x6920 - 0x6939;
    "gfx803"  "Fiji"             0x7300 - 0x730f;
    "gfx803"  "Polaris 10"       0x67c0 - 0x67df, 0x6fdf - 0x6fdf;
    "gfx803"  "Polaris 11"       0x67e0 - 0x67ff;
    "gfx803"  "Polaris 12"       0x6980 - 0x699f;
    "gfx803"  "Vega M"           0x694c - 0x694f;
    "gfx900"  "Vega 10"          0x6860 - 0x687f;
    "gfx902"  "Raven"            0x15d8 - 0x15d8, 0x15dd - 0x15dd;
    "gfx904"  "Vega 12"          0x69a0 - 0x69af;
    "gfx906"  "Vega 20"          0x66a0 - 0x66af;
    "gfx908"  "Arcturus"         0x7388 - 0x7390;
    "gfx90a"  "Aldebaran"        0x7408 - 0x7410;
    "gfx90c"  "Renoir"           0x15e7 - 0x15e7, 0x1636 - 0x1638, 0x164c - 0x164c;
    "gfx1010" "Navi 10"          0x7310 - 0x731f;
    "gfx1011" "Navi 12"          0x7360 - 0x7362;
    "gfx1012" "Navi 14"          0x7340 - 0x7347;
    "gfx1013" "Cyan Skillfish"   0x13f9 - 0x13fe, 0x143f - 0x143f;
    "gfx1030" "Navi 21"          0x73a0 - 0x73bf;
    "gfx1031" "Navi 22"          0x73c0 - 0x73df;
    "gfx1032" "Navi 23"          0x73e0 - 0x73ff;
    "gfx1033" "Van Gogh"         0x163f - 0x163f;
    "gfx1034" "Navi 24"          0x7420 - 0x743f;
    "gfx1035" "Rembrandt"        0x164d - 0x164d, 0x1681 - 0x1681;
};

pub fn by_id(id: u16) -> Option<&'static Chip> {
    CHIPS.iter().find(|chip| chip.ids.iter().any(|ids| ids.contains(&id)))
}

/// By a name as the kernel writes it, such as `polaris11`.
pub fn by_name(name: &str) -> Option<&'static Chip> {
    CHIPS.iter().find(|chip| chip.name.replace(' ', "").eq_ignore_ascii_case(name))
}
