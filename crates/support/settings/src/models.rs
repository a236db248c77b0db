//! The cards that rukh can present, with the figures that AMD publishes for them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    /// Its name for `--gpu`. A processor's name stands for the first model that has it.
    pub id: &'static str,
    pub processor: &'static str,
    pub card: &'static str,
    pub compute_units: u32,
    /// The boost clock.
    pub clock_mhz: u32,
    /// As AMD's driver gives it, which for GDDR is a fraction of the data rate.
    pub memory_clock_mhz: u32,
    pub bus_bits: u32,
    pub memory_gib: u64,
    pub l2_kib: u32,
    pub pci_id: u16,
    /// It shares the host's memory.
    pub is_integrated: bool,
}

macro_rules! models {
    ($(
        $id:literal $processor:literal $card:literal $units:literal $clock:literal
        $memory_clock:literal $bus:literal $memory:literal $l2:literal $pci:literal $integrated:literal
    )*) => {
        &[$(Model {
            id: $id,
            processor: $processor,
            card: $card,
            compute_units: $units,
            clock_mhz: $clock,
            memory_clock_mhz: $memory_clock,
            bus_bits: $bus,
            memory_gib: $memory,
            l2_kib: $l2,
            pci_id: $pci,
            is_integrated: $integrated,
        },)*]
    };
}

pub const MODELS: &[Model] = models! {
    "kaveri"    "gfx700"  "Radeon R7 (Kaveri APU)"          8  720  1067  128  2  512 0x130f true
    "w9100"     "gfx701"  "FirePro W9100"                  44  930  1250  512 16 1024 0x67a0 false
    "r9-390x"   "gfx702"  "Radeon R9 390X"                 44 1050  1500  512  8 1024 0x67b0 false
    "kabini"    "gfx703"  "Radeon R3 (Kabini APU)"          2  600   800   64  1  128 0x9830 true
    "r7-260x"   "gfx704"  "Radeon R7 260X"                 14 1100  1625  128  2  256 0x6658 false
    "mullins"   "gfx705"  "Radeon R5 (Mullins APU)"         2  800   933   64  1  128 0x9851 true
    "carrizo"   "gfx801"  "Radeon R7 (Carrizo APU)"         8  800  1067  128  2  512 0x9874 true
    "r9-380"    "gfx802"  "Radeon R9 380"                  28  970  1425  256  4  512 0x6939 false
    "rx580"     "gfx803"  "Radeon RX 580"                  36 1340  2000  256  8 2048 0x67df false
    "rx560"     "gfx803"  "Radeon RX 560"                  16 1275  1750  128  4 1024 0x67ff false
    "w7100"     "gfx805"  "FirePro W7100"                  28  920  1250  256  8  512 0x692b false
    "vega-fe"   "gfx900"  "Radeon Vega Frontier Edition"   64 1600   945 2048 16 4096 0x6863 false
    "raven"     "gfx902"  "Radeon Vega 11 (Raven APU)"     11 1250  1467  128  2 1024 0x15dd true
    "pro-vega20" "gfx904" "Radeon Pro Vega 20"             20 1283   740 1024  4 1024 0x69af false
    "radeon7"   "gfx906"  "Radeon VII"                     60 1750  1000 4096 16 4096 0x66af false
    "mi100"     "gfx908"  "Instinct MI100"                120 1502  1200 4096 32 8192 0x738c false
    "raven2"    "gfx909"  "Radeon Vega 3 (Raven2 APU)"      3 1200  1200  128  2  128 0x15d8 true
    "mi210"     "gfx90a"  "Instinct MI210"                104 1700  1600 4096 64 8192 0x740f false
    "renoir"    "gfx90c"  "Radeon Vega 8 (Renoir APU)"      8 2100  1600  128  2 1024 0x1636 true
    "mi300x"    "gfx942"  "Instinct MI300X"               304 2100  1300 8192 192 4096 0x74a1 false
    "mi300a"    "gfx942"  "Instinct MI300A"               228 2100  1300 8192 128 4096 0x74a0 true
    "mi355x"    "gfx950"  "Instinct MI355X"               256 2400  2000 8192 288 4096 0x75a3 false
    "rx5700xt"  "gfx1010" "Radeon RX 5700 XT"              40 1905   875  256  8 4096 0x731f false
    "v520"      "gfx1011" "Radeon Pro V520"                36 1600  1000 2048  8 4096 0x7362 false
    "rx5500xt"  "gfx1012" "Radeon RX 5500 XT"              22 1845   875  128  8 2048 0x7340 false
    "bc250"     "gfx1013" "BC-250"                         24 2000   875  256  8 4096 0x13fe true
    "rx6800"    "gfx1030" "Radeon RX 6800"                 60 2105  1000  256 16 4096 0x73bf false
    "rx6700xt"  "gfx1031" "Radeon RX 6700 XT"              40 2581  1000  192 12 3072 0x73df false
    "rx6600xt"  "gfx1032" "Radeon RX 6600 XT"              32 2589  1000  128  8 2048 0x73ff false
    "steamdeck" "gfx1033" "Steam Deck APU"                  8 1600   687  128  1 1024 0x163f true
    "rx6500xt"  "gfx1034" "Radeon RX 6500 XT"              16 2815  1124   64  4 1024 0x743f false
    "680m"      "gfx1035" "Radeon 680M (Rembrandt APU)"    12 2200  2400  128  2 2048 0x1681 true
    "raphael"   "gfx1036" "Radeon Graphics (Raphael APU)"   2 2200  2600  128  2  256 0x164e true
    "rx7900xtx" "gfx1100" "Radeon RX 7900 XTX"             96 2500  1250  384 24 6144 0x744c false
    "rx7800xt"  "gfx1101" "Radeon RX 7800 XT"              60 2430  1218  256 16 4096 0x747e false
    "rx7600"    "gfx1102" "Radeon RX 7600"                 32 2655  1125  128  8 2048 0x7480 false
    "780m"      "gfx1103" "Radeon 780M (Phoenix APU)"      12 2700  2800  128  2 2048 0x15bf true
    "890m"      "gfx1150" "Radeon 890M (Strix Point APU)"  16 2900  2800  128  2 2048 0x150e true
    "8060s"     "gfx1151" "Radeon 8060S (Strix Halo APU)"  40 2900  4000  256 32 2048 0x1586 true
    "860m"      "gfx1152" "Radeon 860M (Krackan APU)"       8 3000  2800  128  2 1024 0x1114 true
    "820m"      "gfx1153" "Radeon 820M (Krackan 2 APU)"     2 2800  2800  128  2 1024 0x1902 true
    "rx9060xt"  "gfx1200" "Radeon RX 9060 XT"              32 3130  1258  128 16 4096 0x7590 false
    "rx9070xt"  "gfx1201" "Radeon RX 9070 XT"              64 2970  1258  256 16 8192 0x7550 false
};

impl Model {
    pub fn find(name: &str) -> Option<&'static Self> {
        MODELS.iter().find(|model| [model.id, model.processor].iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    fn is_rdna(&self) -> bool {
        self.processor.len() > "gfx900".len()
    }

    /// Whether its accumulation registers share a file of twice the size with the others.
    fn has_unified_registers(&self) -> bool {
        ["gfx90a", "gfx94", "gfx95"].iter().any(|family| self.processor.starts_with(family))
    }

    /// What its compiler uses unless told otherwise.
    pub fn wave_size(&self) -> u32 {
        if self.is_rdna() { 32 } else { 64 }
    }

    /// From gfx10 on, HIP counts pairs of compute units.
    pub fn multiprocessors(&self) -> u32 {
        self.compute_units.div_ceil(if self.is_rdna() { 2 } else { 1 })
    }

    pub fn simds_per_compute_unit(&self) -> u32 {
        if self.is_rdna() { 2 } else { 4 }
    }

    /// As the kernel driver writes it: gfx90a is 90010.
    pub fn target_version(&self) -> u32 {
        let digits = self.processor.trim_start_matches("gfx");
        let (major, rest) = digits.split_at(digits.len() - 2);
        let rest = rest.chars().filter_map(|digit| digit.to_digit(16));
        rest.fold(major.parse().unwrap_or(0), |version, number| 100 * version + number)
    }

    pub fn threads_per_multiprocessor(&self) -> u32 {
        if self.is_rdna() || self.has_unified_registers() { 2048 } else { 2560 }
    }

    /// The most that a workgroup can have.
    pub fn lds_bytes(&self) -> u32 {
        if self.processor == "gfx950" { 160 << 10 } else { 64 << 10 }
    }

    pub fn lds_banks(&self) -> u32 {
        if self.processor == "gfx950" { 64 } else { 32 }
    }

    /// How many waves one SIMD keeps track of.
    pub fn waves_per_simd(&self) -> u32 {
        match self.processor {
            name if name.starts_with("gfx101") => 20,
            _ if self.is_rdna() => 16,
            _ if self.has_unified_registers() => 8,
            _ => 10,
        }
    }

    /// How many waves of this width the vector registers of one SIMD have room for.
    pub fn waves_by_registers(&self, lanes: u32, vector_registers: u32) -> u32 {
        // A wide wave takes twice the room in a register file that is made for narrow ones.
        let registers = self.registers_per_lane() * self.wave_size() / lanes;
        let granule = registers / if self.processor.starts_with("gfx101") { 128 } else { 64 };
        registers / vector_registers.clamp(1, registers).next_multiple_of(granule)
    }

    /// The vector registers of one SIMD, for waves of the usual size.
    fn registers_per_lane(&self) -> u32 {
        match self.processor {
            "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201" => 1536,
            _ if self.is_rdna() => 1024,
            _ if self.has_unified_registers() => 512,
            _ => 256,
        }
    }
}
