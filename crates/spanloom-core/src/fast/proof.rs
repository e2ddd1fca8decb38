//! Proves that a pipeline's input can be cut before its spaces.
//!
//! The proof follows the *separator*, the space or line feed just after a cut, through the pipeline. Each normalizer
//! step must leave it a separator and must not act across it. Then a pre-tokenizer must certainly cut before it, or
//! else no merge of the model may cross it. For example, `Metaspace` turns " " into "▁" and then cuts before every "▁".
//!
//! Some steps are harmless only after certain characters. They add a condition to the plan, which is checked when a
//! snippet is first met. Whatever the proof does not understand is an [`Obstacle`], which costs only speed.

use super::plan::Spaced;
use super::separator::{SPACE_MARKER, is_separator};
use crate::Edges;
use crate::pipeline::Pipeline;
use crate::pipeline::decode::fallback_byte;
use crate::pipeline::normalize::{Form, Normalizer, SentencePiece, Step};
use crate::pipeline::pattern::Pattern;
use crate::pipeline::pre_tokenize::{Cutter, Matcher, Stage};
use crate::regex::{CharSet, Node};
use crate::spec::{self, Behavior, DummySpace, PrependScheme};

/// The part of a pipeline that a proof could not get past.
pub(super) enum Obstacle<'a> {
    Step(&'a Step),
    AddedToken,
    Stage(&'a Stage),
    /// The stages may or may not split before a separator, so a snippet cannot tell whether it begins a word.
    UncertainSplit,
    /// No stage splits, and the model cannot be run on the parts of a word.
    Model,
}

/// The plan for cutting before each of `separators`, if that is safe.
pub(super) fn prove<'a>(pipeline: &'a Pipeline, separators: &[char]) -> Result<Spaced, Obstacle<'a>> {
    let mut proof = Proof { plan: Spaced::default(), separators: separators.to_vec() };
    proof.plan.cuts.newlines = separators.contains(&'\n');
    for step in &pipeline.normalizer.steps {
        proof.pass_normalizer_step(step).ok_or(Obstacle::Step(step))?;
    }
    proof.pass_added_tokens(pipeline).ok_or(Obstacle::AddedToken)?;
    if proof.pass_pre_tokenizers(&pipeline.stages)? == Split::Never {
        proof.pass_merges(pipeline).ok_or(Obstacle::Model)?;
    }
    proof.add_bert_cuts(pipeline);

    let mut plan = proof.plan;
    plan.sticky.sort_unstable();
    plan.sticky.dedup();
    Ok(plan)
}

/// A proof that has got part of the way through a pipeline. Each `pass_` method takes it through one more part, and
/// returns `None` if that part might act across a cut.
struct Proof {
    /// The conditions that have been found so far.
    plan: Spaced,
    /// Every character that the separator may have become by now.
    separators: Vec<char>,
}

/// Where the pre-tokenizers split a text.
#[derive(Clone, Copy, PartialEq)]
enum Split {
    /// Certainly before each separator, so later stages and the model see the two sides apart.
    BeforeSeparator,
    /// In some places, which may or may not be before a separator.
    Perhaps,
    /// Nowhere, so the model gets both sides as one word.
    Never,
}

impl Proof {
    fn pass_normalizer_step(&mut self, step: &Step) -> Option<()> {
        match step {
            Step::Bytes => return None,
            Step::CharsMap(map) if self.separators.contains(&SPACE_MARKER) || !map.ignores_spaces() => return None,
            Step::Prepend(_) => {
                self.plan.checks_ends = true;
                self.plan.differs_at.start = true;
            }
            &Step::Strip { left, right } => {
                self.plan.checks_ends = true;
                self.plan.differs_at.start |= left;
                self.plan.differs_at.end |= right;
            }
            Step::Replace(pattern, content) => self.pass_replace(pattern, content)?,
            Step::SentencePiece(normalizer) => self.pass_sentencepiece(step, normalizer)?,
            // No other step acts across a separator, so it is enough to see what the step makes of one alone.
            _ => self.map_separators(step)?,
        }
        self.separators.sort_unstable();
        self.separators.dedup();
        Some(())
    }

    /// Replaces each separator by what a step makes of it in mid-text, which must be a separator too.
    fn map_separators(&mut self, step: &Step) -> Option<()> {
        for separator in &mut self.separators {
            let steps = std::slice::from_ref(step);
            let after = Normalizer::apply_all(steps, &separator.to_string(), Edges::default()).ok()?;
            *separator = only_char(&after).filter(|&c| is_separator(c))?;
        }
        Some(())
    }

    fn pass_sentencepiece(&mut self, step: &Step, normalizer: &SentencePiece) -> Option<()> {
        if normalizer.dummy_space == DummySpace::After || !self.separator_is_always(|c| normalizer.is_always_a_unit(c))
        {
            return None;
        }
        self.plan.checks_ends = true;
        self.plan.differs_at.start |= normalizer.squeezes_spaces || normalizer.dummy_space == DummySpace::Before;
        if normalizer.squeezes_spaces {
            // A marker at the end of a snippet would swallow the next space, or be removed at the end of the segment.
            self.plan.sticky.push(SPACE_MARKER);
        }
        self.map_separators(step)
    }

    fn pass_replace(&mut self, pattern: &Pattern, content: &str) -> Option<()> {
        // These are the separators that a match may start at, and those that one always does.
        let mut may_go = self.separators.clone();
        let mut must_go = self.separators.clone();
        if let Some(needle) = pattern.as_literal() {
            self.allow_for_search(needle);
            may_go.retain(|&separator| needle.starts_with(separator));
            must_go.retain(|&separator| only_char(needle) == Some(separator));
        } else {
            let tree = pattern.syntax()?;
            self.allow_for_matches(tree)?;
            self.plan.has_phrases |= !self.plan.unsafe_ends.is_empty();
            may_go.retain(|&separator| tree.first_chars().contains(separator));
            must_go.retain(|&separator| tree.sure_first_chars().contains(separator));
        }
        if !may_go.is_empty() {
            self.separators.retain(|separator| !must_go.contains(separator));
            self.separators.push(content.chars().next().filter(|&c| is_separator(c))?);
        }
        Some(())
    }

    /// Passes the added tokens that are matched after normalizing. The others are gone before the text is cut.
    fn pass_added_tokens(&mut self, pipeline: &Pipeline) -> Option<()> {
        for token in &pipeline.added.normalized.tokens {
            // `single_word` looks at the character before the token, which would lie across the cut.
            if token.single_word && token.content.starts_with(&self.separators[..]) {
                return None;
            }
            self.allow_for_search(&token.content);
        }
        Some(())
    }

    /// Adds the conditions for a search for `needle`. It can match across a cut only after one of the characters that
    /// precede a separator in it, so those become sticky.
    fn allow_for_search(&mut self, needle: &str) {
        self.plan.checks_ends = true;
        let is_all_separators = needle.chars().all(is_separator);
        for (before, after) in needle.chars().zip(needle.chars().skip(1)) {
            if self.separators.contains(&after) {
                self.plan.sticky.push(before);
                self.plan.has_phrases |= !is_all_separators;
            }
        }
    }

    /// Adds the conditions for a search by a regular expression.
    fn allow_for_matches(&mut self, tree: &Node) -> Option<()> {
        let reaching = |all: CharSet, &separator: &char| all.union(&tree.chars_that_reach(separator));
        self.forbid_ends(&self.separators.iter().fold(CharSet::default(), reaching))
    }

    /// Makes a cut after any of these characters unsafe. Returns `None` if then no ordinary word could be cut after.
    fn forbid_ends(&mut self, chars: &CharSet) -> Option<()> {
        // No snippet that ends in whitespace ends safely anyway.
        let visible = Matcher::Whitespace.sure_first_chars().complement();
        let unsafe_ends = self.plan.unsafe_ends.union(&chars.intersection(&visible));
        if ('a'..='z').all(|letter| unsafe_ends.contains(letter)) {
            return None;
        }
        self.plan.checks_ends = true;
        self.plan.unsafe_ends = unsafe_ends;
        Some(())
    }

    /// Passes a split, if none of its matches reaches across a cut.
    fn pass_split(&mut self, matcher: &Matcher, behavior: Behavior, invert: bool) -> Option<Split> {
        let starts_match = match matcher {
            Matcher::Pattern(pattern) if let Some(needle) = pattern.as_literal() => {
                self.allow_for_search(needle);
                false
            }
            Matcher::Pattern(pattern) => {
                let tree = pattern.syntax()?;
                self.allow_for_matches(tree)?;
                let sure_first_chars = tree.sure_first_chars();
                self.separator_is_always(|c| sure_first_chars.contains(c))
            }
            _ => self.separator_is_always(|c| matcher.matches_char(c)),
        };
        let is_certain = match behavior {
            // Only the matches are kept, each as a piece.
            Behavior::Removed if invert => true,
            Behavior::Removed | Behavior::Isolated => starts_match,
            Behavior::MergedWithNext => starts_match && !invert,
            Behavior::MergedWithPrevious => starts_match && invert,
            Behavior::Contiguous => false,
        };
        Some(if is_certain { Split::BeforeSeparator } else { Split::Perhaps })
    }

    fn pass_pre_tokenizers<'a>(&mut self, stages: &'a [Stage]) -> Result<Split, Obstacle<'a>> {
        let marks_only_first = stages.iter().any(|stage| matches!(stage, Stage::Mark(_, PrependScheme::First)));
        self.plan.differs_at.start |= marks_only_first;

        let mut split = Split::Never;
        for (index, stage) in stages.iter().enumerate() {
            split = match self.pass_stage(stage, split) {
                Some(Split::BeforeSeparator) => return Ok(Split::BeforeSeparator),
                Some(split) => split,
                None => return self.split_after_matches(&stages[..index]).ok_or(Obstacle::Stage(stage)),
            };
        }
        match split {
            Split::Perhaps => self.split_after_matches(stages).ok_or(Obstacle::UncertainSplit),
            _ => Ok(split),
        }
    }

    /// Makes the split certain by allowing a cut only after a character that one of the `passed` stages sets apart.
    ///
    /// DeepSeek Coder has a split for letters, one for punctuation and one for digits, and none for a space. But each
    /// such character lies in a match, and no match reaches across a cut. So a match ends at the cut after it.
    fn split_after_matches(&mut self, passed: &[Stage]) -> Option<Split> {
        let mut set_apart = CharSet::default();
        for stage in passed {
            if let Stage::Cut(Cutter::Matches { of, behavior: Behavior::Isolated | Behavior::Removed, .. }) = stage {
                set_apart = set_apart.union(&of.sure_first_chars());
            }
        }
        self.forbid_ends(&set_apart.complement())?;
        Some(Split::BeforeSeparator)
    }

    /// Passes a stage, given where those before it split. Returns where they all split together.
    fn pass_stage(&mut self, stage: &Stage, so_far: Split) -> Option<Split> {
        match *stage {
            Stage::Mark(marker, _) if is_separator(marker) && self.separator_is_always(|c| c == ' ' || c == marker) => {
                self.separators.fill(marker);
                Some(so_far)
            }
            Stage::Cut(Cutter::Bert | Cutter::Words) if self.separator_is_always(char::is_whitespace) => {
                Some(Split::BeforeSeparator)
            }
            // The normalizer has replaced the spaces that this would split at, as Gemma's does.
            Stage::Cut(Cutter::Matches { of: Matcher::Char(' '), invert: false, .. })
                if !self.separators.contains(&' ') && so_far == Split::Never =>
            {
                self.plan.checks_ends = true;
                Some(Split::Never)
            }
            Stage::Cut(Cutter::Matches { ref of, behavior, invert }) => self.pass_split(of, behavior, invert),
            _ => None,
        }
    }

    /// Passes a model that gets a whole segment as one word. BPE can still be run in parts, wherever no merge crosses.
    fn pass_merges(&mut self, pipeline: &Pipeline) -> Option<()> {
        let spec::Model::Bpe(model) = &*pipeline.model.spec else { return None };
        let affixes = [&model.continuing_subword_prefix, &model.end_of_word_suffix];
        let has_affix = affixes.iter().any(|affix| affix.as_deref().is_some_and(|affix| !affix.is_empty()));
        let depends_on_whole_word = has_affix || model.ignore_merges;
        if depends_on_whole_word || pipeline.model.reads_bytes() || model.vocab.has_shared_ids() {
            return None;
        }
        // Without an unknown token, characters can vanish and let others meet.
        let unknown = model.vocab.id(model.unk_token.as_deref()?)?;
        let has_own_token = |c: char| model.vocab.id(&c.to_string()).is_some_and(|id| id != unknown);
        if !self.separator_is_always(|c| has_own_token(c) || (c == '\n' && bytes_stand_alone(model))) {
            return None;
        }

        for &[left, right, _] in &model.merges {
            if model.vocab.token(right)?.starts_with(&self.separators[..]) {
                // This merge crosses a cut. The text that it follows can be told by its last character, unless the left
                // token does not end in the text that it stands for.
                let left = model.vocab.token(left)?;
                if ends_in_fallback_byte(left) || left.ends_with(model.vocab.token(unknown)?) {
                    return None;
                }
                self.plan.sticky.push(left.chars().next_back()?);
            }
        }
        // A model that joins by ranks can make any token that has one, whether or not the list has a merge for it.
        if let Some(ranking) = &model.ranking {
            for (token, _) in model.vocab.iter().filter(|&(_, id)| ranking.of_id(id).is_some()) {
                let neighbours = token.chars().zip(token.chars().skip(1));
                let crossing = neighbours.filter(|(_, after)| self.separators.contains(after));
                self.plan.sticky.extend(crossing.map(|(before, _)| before));
            }
        }
        self.plan.checks_ends = true;
        self.plan.continues_words = true;
        Some(())
    }

    /// BERT's pipeline also splits around punctuation and ideographs. Cutting there too lets "zebra," and "zebra."
    /// share an entry in the cache.
    fn add_bert_cuts(&mut self, pipeline: &Pipeline) {
        let steps = &pipeline.normalizer.steps;
        let acts_on_single_chars = |step: &Step| {
            matches!(
                step,
                Step::Clean | Step::PadIdeographs | Step::Form(Form::D) | Step::StripNonspacing | Step::Lowercase
            )
        };
        if let [Stage::Cut(Cutter::Bert)] = pipeline.stages[..]
            && !self.plan.checks_ends
            && steps.iter().all(acts_on_single_chars)
        {
            self.plan.cuts.punctuation = true;
            self.plan.cuts.ideographs = steps.iter().any(|step| matches!(step, Step::PadIdeographs));
        }
    }

    fn separator_is_always(&self, test: impl Fn(char) -> bool) -> bool {
        self.separators.iter().copied().all(test)
    }
}

/// The character of a text that has exactly one.
fn only_char(text: &str) -> Option<char> {
    text.parse().ok()
}

/// Whether the model spells any character that it lacks in bytes, which no merge joins to what comes before them.
fn bytes_stand_alone(model: &spec::Bpe) -> bool {
    let has_token = |byte: u8| model.vocab.id(&format!("<0x{byte:02X}>")).is_some();
    let starts_with_byte = |id: u32| model.vocab.token(id).is_some_and(|token| token.starts_with("<0x"));
    model.byte_fallback && (0..=u8::MAX).all(has_token) && !model.merges.iter().any(|merge| starts_with_byte(merge[1]))
}

/// Whether a token ends in the spelling of a byte, such as `<0x0A>`.
fn ends_in_fallback_byte(token: &str) -> bool {
    let Some(start) = token.len().checked_sub("<0x00>".len()) else { return false };
    token.get(start..).and_then(fallback_byte).is_some()
}
