//! Words that look like CUDA's and have no name in HIP. The user's own may look so too, and are known by their
//! declarations.

use crate::names;
use crate::tokens::{self, Token, TokenKind};
use std::collections::BTreeSet;

/// A capital follows each of these in CUDA's names.
const BEFORE_CAPITAL: &str = "cuda cublas cufft curand cudnn cupti cutensor nvrtc nvml nvtx nvjpeg";
const STARTS: &str = "CU_ CUDA_ERROR_ CUBLAS_ CUFFT_ CURAND_ CUDNN_ NVRTC_ CUDART_ curand_ __nv_ __CUDACC_VER \
    __pipeline_ __cluster __cvta_";
const WORDS: &str = "nvcuda __nanosleep __dp4a __dp2a_lo __dp2a_hi __ldcg __ldca __ldcs __ldlu __ldcv __stcg \
                     __stcs __stwb __stwt __uni_sync __fns __isGlobal __isShared __isLocal __brkpt __prof_trigger";
/// After one of these, a word is used and not declared.
const KEYWORDS: &str = "return case else const struct enum new sizeof typedef static extern inline volatile constexpr \
    do using if ifdef ifndef elif defined throw typename __device__ __host__ __shared__";

fn among(list: &str, test: impl Fn(&str) -> bool) -> bool {
    list.split(' ').any(test)
}

/// The names that a source declares, as far as tokens can tell.
pub fn declared_names(source: &[u8]) -> BTreeSet<String> {
    declared(&tokens::split(source)).into_iter().map(str::to_owned).collect()
}

pub(crate) fn declared<'s>(tokens: &[Token<'s>]) -> BTreeSet<&'s str> {
    let is_type = |token: &Token<'_>| token.kind == TokenKind::Word && !among(KEYWORDS, |word| word == token.name());
    let is_declared = |at: usize| {
        let stars = tokens[..at].iter().rev().take(3).take_while(|token| matches!(token.text, b"*" | b"&")).count();
        let before = tokens[..at - stars].last();
        let after = tokens.get(at + 1).map_or("", Token::name);
        before.is_some_and(|before| match before.name() {
            "define" | "class" | "namespace" => true,
            "struct" | "enum" => after == "{",
            ">" => tokens[..at - stars - 1].last().is_some_and(|it| it.text != b"-") && after != "(",
            // What follows a macro's name is its text, and what follows a directive is another statement.
            _ if tokens[..at - stars - 1].last().is_some_and(|it| it.text == b"define" || it.text == b"#") => false,
            _ => is_type(before) && (stars == 0 || after != ")"),
        })
    };
    let is_suspect =
        |name: &str| name.len() > 2 && name.starts_with(['c', 'C']) || names::typed_extreme(name).is_some();
    let suspects = (0..tokens.len()).filter(|&at| tokens[at].kind == TokenKind::Word && is_suspect(tokens[at].name()));
    suspects.filter(|&at| is_declared(at)).map(|at| tokens[at].name()).collect()
}

/// For a word that has no name in HIP.
pub(crate) fn of_word(tokens: &[Token<'_>], at: usize) -> Option<String> {
    let text = |at: usize| tokens.get(at).map_or("", Token::name);
    let name = text(at);
    let before = [2, 1].map(|back| text(at.wrapping_sub(back)));
    if !name.starts_with(['c', 'C', 'n', 'N', '_', 'a']) || matches!(before, [_, "."] | ["-", ">"]) {
        return None;
    }
    let follows = |start, test: fn(char) -> bool| name.strip_prefix(start).is_some_and(|rest| rest.starts_with(test));
    if ["asm", "__asm__", "__asm"].contains(&name) {
        let code = (at + 1..at + 4).map(text).find(|text| text.starts_with('"'))?;
        // PTX gives each instruction a type, and has its own special registers.
        let is_ptx = among(".b16 .b32 .b64 .u32 .u64 .s32 .s64 .f16 .f32 .f64 .sync .reg membar trap; exit;", |it| {
            code.contains(it)
        });
        return is_ptx.then(|| "inline PTX has no HIP equivalent".to_owned());
    }
    if name.ends_with("_sync") && among("__match_ __reduce_", |start| name.starts_with(start)) {
        return Some(format!("{name} is only in recent releases of HIP, and takes a mask of 64 bits there"));
    }
    let is_cudas = BEFORE_CAPITAL.split(' ').any(|start| follows(start, char::is_uppercase))
        || follows("cu", char::is_uppercase) && text(at + 1) == "("
        || follows("CU", char::is_lowercase)
        || name == "cuda" && text(at + 1) == ":" && text(at + 2) == ":" && before[1] != ":"
        || among(STARTS, |start| name.starts_with(start))
        || among(WORDS, |word| word == name);
    is_cudas.then(|| format!("{name} has no HIP equivalent"))
}
