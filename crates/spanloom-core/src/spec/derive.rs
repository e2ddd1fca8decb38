//! From the ranks of tokens to a list of merges that gives the same.
//!
//! No symbol outside a token can affect how that token is put together, or the token would not come about. So a token is
//! only ever made of the two parts that joining its own text ends with, and one merge for each token says all.

use std::cmp::Reverse;

use foldhash::{HashMap, HashMapExt};

use super::joining::Joiner;
use super::{Bpe, Ranking};
use crate::runtime::cancel;
use crate::{Result, Vocab, bad_tokenizer};

/// The most bytes in a token that has a rank.
const MAX_TOKEN_LEN: usize = 1 << 14;
/// The most bytes in a token that is joined by the merges found so far, which takes time by the square of its length.
const MAX_SHORT_LEN: usize = 64;

/// The one merge that makes a token.
struct Derived<'a> {
    rank: u32,
    token: &'a str,
    /// The ids of the left part, the right part and the token.
    merge: [u32; 3],
}

/// What two tokens are joined to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Product {
    /// It is wider than a rank, so that [`Product::NONE`] comes after every one.
    rank: u64,
    id: u32,
}

impl Product {
    const NONE: Self = Self { rank: u64::MAX, id: 0 };
}

/// How joining a token's own text ends.
enum Ending {
    /// Its last step joins these two ids.
    Parts([u32; 2]),
    /// Its last step joins a character that is no token by itself.
    UnlistedPart,
    /// It stops short of the token, or the token is one character.
    Never,
}

/// Finds the merges of tokens, which it must be given from the shortest to the longest.
struct Deriver<'a> {
    vocab: &'a Vocab,
    ranking: &'a Ranking,
    char_ids: HashMap<char, u32>,
    /// The rank and the id of the product of each merge so far.
    merges: HashMap<[u32; 2], [u32; 2]>,
    /// These three are only working memory.
    symbols: Vec<u32>,
    products: Vec<Product>,
    joiner: Joiner,
}

impl Deriver<'_> {
    fn ending(&mut self, token: &str) -> Ending {
        self.symbols.clear();
        self.symbols.extend(token.chars().map_while(|c| self.char_ids.get(&c)));
        if token.len() <= MAX_SHORT_LEN && self.symbols.len() == token.chars().count() {
            self.ending_by_merges()
        } else {
            self.ending_by_definition(token)
        }
    }

    /// Joins `symbols` by the merges of the shorter tokens. Pairs of ids are much quicker to look up than texts.
    fn ending_by_merges(&mut self) -> Ending {
        let Self { merges, symbols, products, .. } = self;
        let product = |pair: &[u32]| match merges.get(&[pair[0], pair[1]]) {
            Some(&[rank, id]) => Product { rank: rank.into(), id },
            None => Product::NONE,
        };
        products.clear();
        products.extend(symbols.windows(2).map(product));
        while symbols.len() > 2 {
            let at = (0..products.len()).min_by_key(|&at| products[at].rank).unwrap_or_default();
            if products[at] == Product::NONE {
                return Ending::Never;
            }
            symbols[at] = products.remove(at).id;
            symbols.remove(at + 1);
            for changed in at.saturating_sub(1)..products.len().min(at + 1) {
                products[changed] = product(&symbols[changed..]);
            }
        }
        symbols[..].try_into().map_or(Ending::Never, Ending::Parts)
    }

    fn ending_by_definition(&mut self, token: &str) -> Ending {
        let mut last = None;
        self.joiner.join(token, |text| self.ranking.of_text(self.vocab, text), |joint| last = Some(joint));
        let Some(whole) = last.filter(|joint| (joint.end - joint.start) as usize == token.len()) else {
            return Ending::Never;
        };
        let (left, right) = token.split_at(whole.middle as usize);
        match (self.vocab.id(left), self.vocab.id(right)) {
            (Some(left), Some(right)) => Ending::Parts([left, right]),
            _ => Ending::UnlistedPart,
        }
    }
}

impl Bpe {
    /// The model that joins by these ranks. It keeps them only if its list of merges cannot do the same.
    pub fn from_ranking(vocab: Vocab, ranking: Ranking) -> Result<Self> {
        let mut ranked: Vec<_> = vocab.iter().filter_map(|(token, id)| Some((token, id, ranking.of_id(id)?))).collect();
        ranked.sort_by_key(|(token, ..)| token.len());
        if let Some((_, id, _)) = ranked.last().filter(|(token, ..)| token.len() > MAX_TOKEN_LEN) {
            return Err(bad_tokenizer!("the token with the id {id} is over the limit of {MAX_TOKEN_LEN} bytes"));
        }
        let mut deriver = Deriver {
            vocab: &vocab,
            ranking: &ranking,
            char_ids: vocab.iter().filter_map(|(token, id)| Some((token.parse().ok()?, id))).collect(),
            merges: HashMap::with_capacity(ranked.len()),
            symbols: Vec::new(),
            products: Vec::new(),
            joiner: Joiner::default(),
        };

        let mut derived = Vec::with_capacity(ranked.len());
        // A list can neither take an unused token apart again, nor use a character that is no token by itself.
        let mut list_says_all = true;
        for (token, id, rank) in ranked {
            cancel::tick(token.len());
            match deriver.ending(token) {
                Ending::Parts([left, right]) => {
                    deriver.merges.insert([left, right], [rank, id]);
                    if ranking.is_unused(id) {
                        list_says_all = false;
                    } else {
                        derived.push(Derived { rank, token, merge: [left, right, id] });
                    }
                }
                Ending::UnlistedPart => list_says_all = false,
                Ending::Never => {}
            }
        }
        derived.sort_by_key(|merge| (merge.rank, Reverse(merge.token.len())));
        list_says_all &= ties_are_harmless(&derived);
        let merges = derived.iter().map(|derived| derived.merge).collect();
        Ok(Self { vocab, merges, ranking: (!list_says_all).then_some(ranking), ..Self::default() })
    }
}

/// Whether a list in this order settles all ties between ranks as "leftmost first" does.
///
/// It does so for one common kind: Llama and Mistral give all runs of "▁" one score. Joining from the left grows one run
/// as far as it goes before it starts the next, and so does a list with the longest run first.
fn ties_are_harmless(derived: &[Derived]) -> bool {
    let is_run_of = |c: char, merge: &Derived| merge.token.chars().all(|own| own == c);
    derived.chunk_by(|a, b| a.rank == b.rank).filter(|tied| tied.len() > 1).all(|tied| {
        tied[0].token.chars().next().is_some_and(|c| {
            let all_runs = derived.iter().filter(|merge| is_run_of(c, merge));
            tied.iter().all(|merge| is_run_of(c, merge)) && all_runs.count() == tied.len()
        })
    })
}
