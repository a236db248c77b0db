//! The MessagePack note that describes each kernel and its arguments.

use crate::Error;
use serde::Deserialize;

/// HIP allows 4 KiB of arguments, and some compilers far more.
const MOST_ARGUMENT_BYTES: u32 = 1 << 20;
const DEEPEST_NESTING: usize = 32;
const EXPLICIT_KINDS: [&str; 7] =
    ["by_value", "global_buffer", "dynamic_shared_pointer", "sampler", "image", "pipe", "queue"];

#[derive(Deserialize)]
pub(crate) struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    pub kernels: Vec<KernelInfo>,
    #[serde(rename = "amdhsa.printf", default)]
    pub print_formats: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct KernelInfo {
    #[serde(rename = ".name")]
    pub name: String,
    /// Of the descriptor.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    pub argument_bytes: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_threads: u32,
    #[serde(rename = ".kind", default)]
    pub role: Role,
    /// Not 0 if the compiler assumed that every workgroup is whole.
    #[serde(rename = ".uniform_work_group_size", default)]
    pub has_whole_workgroups: u32,
    #[serde(rename = ".vgpr_count", default)]
    pub vector_registers: u32,
    #[serde(rename = ".agpr_count", default)]
    pub accumulation_registers: u32,
    #[serde(rename = ".sgpr_count", default)]
    pub scalar_registers: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    pub vector_spills: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    pub scalar_spills: u32,
}

/// Who launches a kernel.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
pub enum Role {
    /// The runtime, when it has loaded the code object.
    #[serde(rename = "init")]
    Constructor,
    /// The runtime, before it unloads the code object.
    #[serde(rename = "fini")]
    Destructor,
    /// The program.
    #[default]
    #[serde(other)]
    Normal,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    #[serde(rename = ".value_kind")]
    pub kind: String,
    #[serde(rename = ".name")]
    pub name: Option<String>,
}

impl Argument {
    /// For an argument that the runtime supplies, what it is.
    pub fn hidden(&self) -> Option<&str> {
        self.kind.strip_prefix("hidden_")
    }

    pub fn range(&self) -> std::ops::Range<usize> {
        self.offset as usize..self.offset as usize + self.size as usize
    }
}

pub(crate) fn parse(note: &[u8]) -> Result<Metadata, Error> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(note);
    reader.set_max_depth(DEEPEST_NESTING);
    let metadata = Metadata::deserialize(&mut reader).map_err(|error| Error::Metadata(error.to_string()))?;
    for KernelInfo { name, arguments, argument_bytes, .. } in &metadata.kernels {
        if *argument_bytes > MOST_ARGUMENT_BYTES {
            return Err(Error::Metadata(format!(
                "`{name}` has {argument_bytes} bytes of arguments, and the limit is 1 MiB"
            )));
        }
        let is_known = |argument: &&Argument| argument.hidden().is_some() || EXPLICIT_KINDS.contains(&&*argument.kind);
        if let Some(Argument { kind, .. }) = arguments.iter().find(|argument| !is_known(argument)) {
            return Err(Error::Metadata(format!("an argument of `{name}` is of the unknown kind `{kind}`")));
        }
        if arguments.iter().any(|argument| argument.range().end > *argument_bytes as usize) {
            return Err(Error::Metadata(format!("an argument of `{name}` lies past the end of them all")));
        }
    }
    Ok(metadata)
}
