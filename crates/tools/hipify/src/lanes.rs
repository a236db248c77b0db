//! Finds where source takes a warp to have 32 lanes.

use crate::tokens::{self, Token};

/// The first such line.
pub fn line_that_assumes_32_lanes(source: &[u8]) -> Option<usize> {
    let tokens = tokens::split(source);
    (0..tokens.len()).find(|&at| assumes_32_lanes(&tokens, at)).map(|at| tokens[at].line)
}

fn assumes_32_lanes(tokens: &[Token<'_>], at: usize) -> bool {
    let name = tokens[at].name().to_lowercase();
    let is_of_warps = name.contains("warp") && ["size", "width", "threads"].iter().any(|word| name.contains(word));
    let is_thread = ["threadidx", "tid"].contains(&name.as_str());
    let is_warp_function = ["__shfl", "__ballot"].iter().any(|start| name.starts_with(start));
    if !is_of_warps && !is_thread && !is_warp_function {
        return false;
    }
    // Past the `.x` of a thread's index.
    let start = at + if name == "threadidx" { 3 } else { 1 };
    let after: [String; 3] = std::array::from_fn(|on| {
        let text = tokens.get(start + on).map_or("", Token::name);
        text.to_lowercase().trim_end_matches('u').to_owned()
    });
    match after.each_ref().map(String::as_str) {
        ["32", ..] | ["=" | "(", "32", _] => is_of_warps,
        ["%" | "/", "32", _] | ["&", "31" | "0x1f", _] | [">", ">", "5"] => is_thread,
        ["(", "0xffffffff", _] => is_warp_function,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::line_that_assumes_32_lanes;

    #[test]
    fn the_usual_habits_are_found_and_their_near_misses_are_not() {
        let habits = [
            "#define WARP_SIZE 32",
            "constexpr int kWarpSize = 32;",
            "lane = threadIdx.x % 32;",
            "lane = tid & 0x1F;",
            "warp = threadIdx.x >> 5;",
            "v += __shfl_down_sync(0xFFFFFFFFu, v, 1);",
        ];
        for habit in habits {
            assert_eq!(line_that_assumes_32_lanes(format!("\n{habit}").as_bytes()), Some(2), "{habit}");
        }
        let others = ["#define TILE 32", "lane = threadIdx.x % warpSize;", "word = bit / 32;", "// tid % 32", "tid"];
        for other in others {
            assert_eq!(line_that_assumes_32_lanes(other.as_bytes()), None, "{other}");
        }
    }
}
