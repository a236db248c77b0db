//! Threads that hand values to each other: within a wave with no barrier, or within a workgroup with barriers.

use super::Generator;

/// Each works within aligned teams of `$team` threads, of which the last may be short. `$meet` is their barrier.
const THROUGH_MEMORY: [&str; 5] = [
    // In place: each thread overwrites what its partner has only just read.
    "$mine = $W; $meet;
u32 partner = $partner, got = partner < threads ? $cells[partner * $spread] : 0; $meet;
$mine = $S; $meet;
$V += got + $cells[t / $team * $team * $spread];",
    // A sum by a tree.
    "$mine = $W; $meet;
$unrolling
for (u32 half = $team / 2; half > 0; half /= 2) {
if (t % $team < half && t + half < threads) $mine += $cells[(t + half) * $spread];
$meet;
}
$V += $cells[t / $team * $team * $spread];",
    // A scan.
    "$mine = $W; $meet;
$unrolling
for (u32 reach = 1; reach < least($team, 8); reach *= 2) {
u32 before = t % $team >= reach ? $cells[(t - reach) * $spread] : 0; $meet;
$mine += before; $meet;
}
$V += $mine;",
    // Steps of a sorting network.
    "$mine = $W; $meet;
$unrolling
for (u32 bit = $team / 2; bit > $team / 16; bit /= 2) {
if ((t ^ bit) > t && (t ^ bit) < threads) {
u32 low = $mine, high = $cells[(t ^ bit) * $spread];
if (low > high) $mine = high, $cells[(t ^ bit) * $spread] = low;
}
$meet;
}
$V += $mine;",
    // One thread speaks for its team.
    "if (t % $team == 0) $mine = $W;\n$meet;\n$V += $cells[t / $team * $team * $spread];",
];

const PARTNERS: [&str; 5] = [
    "t ^ $K % $team",
    "t ^ ($team - 1)",
    "t / $team * $team + (t + $K) % $team",
    "t / $team * $team + t % $team / 2",
    "t / $team * $team + $V % $team",
];

/// These show which threads share a wave, so no two waves may run as one.
const ACROSS_LANES: [&str; 3] = ["COUNT_IN_WAVE(got, $C)", "FIRST_IN_WAVE(got, $S)", "FROM_PARTNER(got, $S, $K)"];

impl Generator {
    pub(super) fn exchange(&mut self) -> String {
        if self.one_in(5) {
            let step = self.pick(&ACROSS_LANES);
            return self.fill("{ u32 got; $step; $V += got; }", &[("step", step)]);
        }
        let threads = self.shape.threads();
        let (meet, team) = if self.one_in(3) {
            ("BARRIER", threads.next_power_of_two())
        } else {
            ("WAVE_BARRIER", self.pick(&[8, 32, self.lanes]))
        };
        let (element, per_word) = self.pick(&[("u32", 1), ("u32", 1), ("u32", 1), ("u16", 2), ("u8", 4)]);
        let spread = if threads > 512 { 1 } else { self.pick(&[1, 1, 2, 3]) };
        let array = if self.one_in(4) {
            let words = (threads * spread).div_ceil(per_word);
            format!("({} + group * {words})", self.new_mail(words * self.shape.groups()))
        } else {
            self.new_lds(element, threads * spread)
        };
        let qualifier = self.pick(&["", "", "volatile "]);
        let partner = self.pick(&PARTNERS);
        let unrolling = if team <= 64 && self.rng.bool() { "#pragma unroll" } else { "#pragma nounroll" };
        let bindings = [
            ("mine", "$cells[t * $spread]"),
            ("cells", &format!("(({qualifier}{element}*){array})")),
            ("spread", &spread.to_string()),
            ("team", &team.to_string()),
            ("meet", meet),
            ("partner", partner),
            ("unrolling", unrolling),
        ];
        format!("{{\n{}\n}}", self.fill_one(&THROUGH_MEMORY, &bindings))
    }
}
