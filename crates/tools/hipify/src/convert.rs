//! One pass over the tokens, which notes what to write in place of each and beside it.

use crate::tokens::{self, Token, TokenKind};
use crate::{Converted, Options, Warning, headers, names, warnings};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// What nvcc knows without any header.
const BUILT_IN: &str = "__global__ __device__ __host__ __shared__ __constant__ __managed__ __forceinline__ \
    __launch_bounds__ __align__ threadIdx blockIdx blockDim gridDim dim3 float2 float3 float4 int2 int3 int4 uint2 \
    uint3 uint4 uchar4 double2";
/// From Pascal on there are atomics on doubles, and before Volta little that only NVIDIA's cards have.
const ARCHITECTURE: &str = "(__HIP_DEVICE_COMPILE__ * 600)";
/// Left undefined, CUDA's version would choose the code for the oldest one.
const VERSION: &str = "11000";

#[derive(Clone, Default)]
pub(crate) struct Edit {
    pub before: String,
    pub text: Option<String>,
    pub after: String,
}

pub(crate) struct Pass<'s> {
    pub tokens: Vec<Token<'s>>,
    pub partners: Vec<Option<usize>>,
    pub options: &'s Options,
    /// It names `warpSize`, so it does not take a warp to be 32 lanes.
    pub knows_warp_size: bool,
    edits: HashMap<usize, Edit>,
    result: Converted,
}

/// Whether the source names `warpSize`, and does not itself define that as 32.
fn follows_warp_size(tokens: &[Token<'_>]) -> bool {
    let is_fixed = |three: &[Token<'_>]| {
        matches!([0, 1, 2].map(|at| three[at].name()), ["warpSize", "=", "32"] | ["define", "warpSize", "32"])
    };
    tokens.iter().any(|token| token.text == b"warpSize") && !tokens.windows(3).any(is_fixed)
}

pub fn convert(source: &[u8], options: &Options) -> Converted {
    let tokens = tokens::split(source);
    let partners = tokens::partners(&tokens);
    let own = warnings::declared(&tokens);
    let knows_warp_size = follows_warp_size(&tokens);
    let mut pass =
        Pass { tokens, partners, options, knows_warp_size, edits: HashMap::new(), result: Default::default() };
    let built_in: BTreeSet<_> = BUILT_IN.split(' ').collect();
    let mut hip_names = HashMap::new();
    let mut variables = BTreeSet::new();
    for at in 0..pass.tokens.len() {
        let Token { kind, .. } = pass.tokens[at];
        let name = pass.tokens[at].name();
        match kind {
            _ if pass.edits.get(&at).is_some_and(|edit| edit.text.is_some()) => {}
            TokenKind::Header => pass.header(at),
            TokenKind::Mark => pass.launch(at),
            TokenKind::Literal => {}
            TokenKind::Word if built_in.contains(name) => pass.use_hip(),
            TokenKind::Word if pass.special(at) || pass.call(at) => {}
            TokenKind::Word => match hip_names.entry(name).or_insert_with(|| names::hip_name(name)) {
                // As in `cudaError_t cudaError`, whose uses cannot be told from the type's.
                Some(_) if name == "cudaError" && pass.text(at.wrapping_sub(1)) == "cudaError_t" => {
                    _ = variables.insert(name)
                }
                Some(_) if variables.contains(name) => {}
                Some(hip) => pass.rename(at, hip),
                None if own.contains(name) || options.own_names.contains(name) => {}
                None if pass.extreme(at) => {}
                None => warnings::of_word(&pass.tokens, at).into_iter().for_each(|message| pass.warn(at, message)),
            },
        }
    }
    pass.finish(source)
}

impl<'s> Pass<'s> {
    /// Empty outside the source.
    pub fn text(&self, at: usize) -> &'s str {
        self.tokens.get(at).map_or("", Token::name)
    }

    pub fn edit(&mut self, at: usize) -> &mut Edit {
        self.edits.entry(at).or_default()
    }

    pub fn replace(&mut self, at: usize, text: &str) {
        self.edit(at).text = Some(text.to_owned());
    }

    pub fn remove(&mut self, range: Range<usize>) {
        range.for_each(|at| self.replace(at, ""));
    }

    pub fn warn(&mut self, at: usize, message: String) {
        let line = self.tokens[at].line;
        let warnings = &mut self.result.warnings;
        if warnings.last().is_none_or(|last| (last.line, &last.message) != (line, &message)) {
            warnings.push(Warning { line, message });
        }
    }

    pub fn use_hip(&mut self) {
        self.result.needs_runtime |= !self.result.has_runtime;
    }

    pub fn count(&mut self, old: &str, new: &str) {
        *self.result.replaced.entry((old.to_owned(), new.to_owned())).or_default() += 1;
    }

    pub fn rename(&mut self, at: usize, new: &str) {
        self.replace(at, new);
        self.count(self.text(at), new);
        // A test of what is included must not cause that.
        if !new.starts_with("HIP_INCLUDE") && !new.starts_with("__HIP") {
            self.use_hip();
        }
    }

    /// The commas between the brackets that open at `open`, and then the closing one.
    pub fn separators(&self, open: usize) -> Option<Vec<usize>> {
        let close = (*self.partners.get(open)?).filter(|_| self.text(open) == "(")?;
        Some(self.outermost(open + 1..close).filter(|&at| self.text(at) == ",").chain([close]).collect())
    }

    /// The tokens of a range, without what lies in brackets.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let next = |&at: &usize| Some(self.partners.get(at)?.filter(|&close| close > at).unwrap_or(at + 1));
        std::iter::successors(Some(range.start), next).take_while(move |&at| at < range.end)
    }

    fn header(&mut self, at: usize) {
        let token = self.tokens[at];
        let name = str::from_utf8(token.inside()).unwrap_or_default();
        if self.options.supplied_headers.contains(name) {
            return self.use_hip();
        }
        let written = token.name();
        let hip = headers::hip_header(name);
        if let Some(hip) = &hip {
            self.replace(at, &written.replace(name, hip));
            self.count(name, hip);
            // HIP's other headers lean on the first, as CUDA's do on nvcc.
            if !hip.starts_with("hip/hip_runtime") {
                self.use_hip();
            }
        } else if headers::has_none(name) {
            self.warn(at, format!("the header {name} has no HIP equivalent"));
        }
        self.result.has_runtime |= hip.as_deref().unwrap_or(name) == headers::RUNTIME;
    }

    /// Words whose meaning depends on their neighbours.
    fn special(&mut self, at: usize) -> bool {
        let before = [2, 1].map(|back| self.text(at.wrapping_sub(back)));
        let after = [1, 2].map(|on| self.text(at + on));
        match (self.text(at), before, after) {
            ("__CUDA_ARCH__", [_, "defined" | "ifdef" | "ifndef"] | ["defined", "("], _) => {
                self.rename(at, "__HIP_DEVICE_COMPILE__");
            }
            ("__CUDA_ARCH__", [_, "define" | "undef"], _) => {}
            ("__CUDA_ARCH__", ..) => {
                self.replace(at, ARCHITECTURE);
                self.warn(at, "__CUDA_ARCH__ has no HIP equivalent; device code now takes it to be 600".to_owned());
            }
            ("CUDA_VERSION" | "CUDART_VERSION", [_, "define" | "undef"], _) => {}
            ("CUDA_VERSION" | "CUDART_VERSION", [_, "defined" | "ifdef" | "ifndef"] | ["defined", "("], _) => {
                self.rename(at, "HIP_VERSION");
            }
            (name @ ("CUDA_VERSION" | "CUDART_VERSION"), ..) if !self.options.own_names.contains(name) => {
                self.replace(at, VERSION);
                self.warn(at, format!("{name} has no HIP equivalent; the code now takes it to be {VERSION}"));
            }
            ("cub", _, [":", ":"]) | ("cub", [_, "namespace"], [";", _]) => self.rename(at, "hipcub"),
            ("cuda", _, ["#", "#"]) => self.rename(at, "hip"),
            ("cuda", [":", ":"], [":", ":"]) if self.text(at.wrapping_sub(3)) == "thrust" => self.rename(at, "hip"),
            _ => return false,
        }
        true
    }

    fn finish(mut self, source: &[u8]) -> Converted {
        let text = &mut self.result.text;
        let mut done = 0;
        let mut edits: Vec<_> = self.edits.into_iter().collect();
        edits.sort_unstable_by_key(|edit| edit.0);
        for (at, Edit { before, text: new, after }) in edits {
            let token = self.tokens[at];
            let is_removed = new.as_deref() == Some("");
            let new = new.as_ref().map_or(token.text, |new| new.as_bytes());
            text.extend([&source[done..token.start], before.as_bytes(), new, after.as_bytes()].concat());
            // The spaces after a token go with it. Ends of lines and comments stay.
            let spaces = source[token.end()..].iter().take_while(|&&byte| is_removed && byte == b' ').count();
            done = token.end() + spaces;
        }
        text.extend(&source[done..]);
        self.result
    }
}
