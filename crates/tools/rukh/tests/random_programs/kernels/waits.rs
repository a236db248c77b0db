//! Threads that wait in a loop for a thread of another wave, or of another workgroup.
//!
//! The lanes of a wave move in step, so no thread waits for one of its own wave, and no waves wait in a circle. The
//! grids are small enough for all their workgroups to be on any GPU at once.

use super::Generator;

/// Among the `$count` threads that take part, `me` is this one. `$await` waits until `*signal` is at least `wanted`.
const PROTOCOLS: [&str; 7] = [
    // A chain. Each wave waits for the one before or after it, and only then gives its own signal.
    "u32 partner = $neighbour;
if (partner < $count && $who) { u32 *signal = $signals + partner, wanted = 1; $await $V += $letters[partner]; }
CONVERGE; HIDE(me);
$letters[me] = $S;
{ u32* signal = $signals + me; $give }",
    // One thread speaks, but only after the code in which the other waves wait for it.
    "if (wave != $speaker_wave && $who) { u32 *signal = $signals, wanted = 1; $await $V += $letters[0]; }
CONVERGE; HIDE(me);
if (me == $speaker) { $letters[0] = $S; u32* signal = $signals; $give }",
    // The same, with a signal for each lane.
    "if (wave != $speaker_wave && t % LANES == 0) { u32 *signal = $signals + t % LANES, wanted = 1; $await }
CONVERGE; HIDE(me);
if (wave == $speaker_wave) { u32* signal = $signals + t % LANES; $give }",
    // All give their signals, and then each waits for any other.
    "$letters[me] = $S;
{ u32* signal = $signals + me; $give }
CONVERGE; HIDE(me);
u32 partner = (me + $S % $count) % $count;
if ($who) { u32 *signal = $signals + partner, wanted = 1; $await $V += $letters[partner]; }",
    // A barrier made of a counter.
    "$letters[me] = $S;
FENCE($scope);
__hip_atomic_fetch_add($signals, 1u, __ATOMIC_RELAXED, $scope);
CONVERGE; HIDE(me);
if ($who) { u32 *signal = $signals, wanted = $count; $await $V += $letters[$count - 1 - me]; }",
    // A lock, which one lane of each wave takes.
    "if (t % LANES == 0) {
while (compare_and_swap($signals, 0u, 1u) != 0) { $pause }
FENCE($scope);
$letters[0] += $S;
FENCE($scope);
__hip_atomic_store($signals, 0u, __ATOMIC_RELAXED, $scope);
}
BARRIER;
$afterwards",
    // A lock with tickets.
    "if (t % LANES == 0) {
u32 *signal = $signals, wanted = __hip_atomic_fetch_add($signals + 1, 1u, __ATOMIC_RELAXED, $scope);
$await
$letters[0] += $S;
__hip_atomic_fetch_add($signals, 1u, __ATOMIC_RELEASE, $scope);
}
BARRIER;
$afterwards",
];

/// A way to look at `*signal`, and what the loop then needs to see it change.
const POLLS: [(&str, &str); 7] = [
    ("*signal", "FENCE($scope);"),
    ("__hip_atomic_load(signal, __ATOMIC_ACQUIRE, $scope)", ""),
    ("__hip_atomic_load(signal, __ATOMIC_RELAXED, $scope)", ""),
    ("*signal", "FENCE($scope);"),
    ("*(volatile u32*)signal", ""),
    ("__hip_atomic_fetch_add(signal, one - 1, __ATOMIC_RELAXED, $scope)", ""),
    ("compare_and_swap(signal, ~0u, 0u)", ""),
];

const LOOPS: [&str; 6] = [
    "while ($poll < wanted) { $refresh $pause }",
    "while ($poll < wanted) { $refresh $pause }",
    "u32 seen; do { $refresh $pause seen = $poll; } while (seen < wanted);",
    // It backs off.
    "for (u32 delay = 1; $poll < wanted; delay = least(delay * 2, 4u)) {
for (u32 rest = 0; rest < delay; rest++) { $refresh SLEEP; YIELD; }
}",
    // What it reads decides only in the next round.
    "for (u32 seen = 0, late = 0; late < wanted;) { late = seen; HIDE(late); $refresh $pause seen = $poll; }",
    // What it reads reaches its condition only through a branch.
    "for (u32 done = 0; !done;) { if ($poll >= wanted) { done = 1; HIDE(done); } $refresh $pause }",
];

const GIVES: [&str; 5] = [
    "FENCE($scope); *signal = 1; FENCE($scope);",
    "__hip_atomic_store(signal, 1u, __ATOMIC_RELEASE, $scope);",
    "FENCE($scope); *(volatile u32*)signal = 1;",
    "__hip_atomic_exchange(signal, 1u, __ATOMIC_RELEASE, $scope);",
    "FENCE($scope); __hip_atomic_fetch_or(signal, 1u, __ATOMIC_RELAXED, $scope);",
];

/// The first so many protocols, polls and gives may compile to plain loads and stores, in which nothing shows a wait.
const PLAIN: usize = 2;

/// The threads that take part, and the memory that they share.
struct Party {
    count: u32,
    scope: &'static str,
    /// Defines `me` and `wave`, and makes the signals 0.
    start: String,
    signals: String,
    letters: String,
    neighbours: &'static [&'static str],
    /// Reads what the holders of a lock have left, unless the host does.
    afterwards: &'static str,
}

impl Generator {
    fn party(&mut self) -> Party {
        const IN_GROUP: &str = "u32 me = t, wave = t / LANES;";
        let threads = self.shape.threads();
        let all = self.shape.all();
        let neighbours = &["me - LANES", "me + LANES", "wave * LANES - 1", "(wave + 1) * LANES"][..];
        let afterwards = "$V += $letters[0];";
        match self.rng.u32(..7) {
            0..2 => Party {
                count: threads,
                scope: "workgroup",
                start: format!("{IN_GROUP}\n$signals[t] = $letters[t] = 0;\nBARRIER;"),
                signals: self.new_lds("u32", threads),
                letters: self.new_lds("u32", threads),
                neighbours,
                afterwards,
            },
            2..5 => Party {
                count: threads,
                scope: self.pick(&["workgroup", "workgroup", "agent"]),
                start: IN_GROUP.to_owned(),
                signals: format!("({} + group * threads)", self.new_mail(all)),
                letters: format!("({} + group * threads)", self.new_mail(all)),
                neighbours,
                afterwards,
            },
            _ => Party {
                count: all,
                scope: "agent",
                start: format!("u32 me = g, wave = group * {} + t / LANES;", threads.div_ceil(self.lanes)),
                signals: self.new_mail(all),
                letters: self.new_mail(all),
                neighbours: &["me - threads", "me + threads", "group * threads - 1", "(group + 1) * threads"],
                afterwards: "",
            },
        }
    }

    pub(super) fn wait(&mut self) -> String {
        let party = self.party();
        let threads = self.shape.threads();
        let speaker = self.rng.u32(..party.count);
        let speaker_wave = speaker / threads * threads.div_ceil(self.lanes) + speaker % threads / self.lanes;
        let is_plain = self.one_in(3);
        let (poll, refresh) = self.pick_among(&POLLS, is_plain.then_some(PLAIN));
        let bindings = [
            ("start", party.start.as_str()),
            ("protocol", self.pick_among(&PROTOCOLS, is_plain.then_some(PLAIN))),
            ("count", &party.count.to_string()),
            ("scope", party.scope),
            ("signals", &party.signals),
            ("letters", &party.letters),
            ("neighbour", self.pick(party.neighbours)),
            ("afterwards", party.afterwards),
            ("speaker", &speaker.to_string()),
            ("speaker_wave", &speaker_wave.to_string()),
            ("who", self.pick(&["true", "$C", "t % LANES == 1"])),
            ("await", "{ $loop } FENCE($scope);"),
            ("loop", self.pick(&LOOPS)),
            ("poll", poll),
            ("refresh", refresh),
            ("pause", self.pick(&["YIELD;", "YIELD;", "SLEEP; YIELD;"])),
            ("give", self.pick_among(&GIVES, is_plain.then_some(PLAIN))),
        ];
        self.fill("{\n$start\n$protocol\nCONVERGE;\n}", &bindings)
    }
}
