//! Lists of abbreviations, and of the words that tell how to read a full stop next to them.
//!
//! They cover English, German, French, Spanish, Portuguese, Italian, Dutch, the Nordic languages, Polish, Czech,
//! Turkish, Russian, Ukrainian, Greek and Hindi. The language of a text is not known, so an entry must not be a common
//! word in another of these. Initials, forms like "U.S." and words without vowels ("Blvd.") are known by their shape.

use std::collections::HashSet;

use once_cell::race::OnceBox;

/// No listed word has more bytes.
const MAX_WORD: usize = 32;

type Words = HashSet<&'static str, foldhash::fast::RandomState>;

/// Some words in lower case, which are found in any case.
pub(crate) struct WordSet {
    listed: &'static str,
    words: OnceBox<Words>,
}

impl WordSet {
    /// `listed` has the words with whitespace between them. The set is built when it is first used.
    pub const fn new(listed: &'static str) -> Self {
        Self { listed, words: OnceBox::new() }
    }

    pub fn contains(&self, word: &str) -> bool {
        let words = self.words.get_or_init(|| Box::new(self.listed.split_whitespace().collect()));
        with_lower_case(word, |lower| words.contains(lower))
    }
}

/// Tests the lower case of a word. This runs for each stop of a text, so ASCII allocates nothing.
fn with_lower_case(word: &str, test: impl Fn(&str) -> bool) -> bool {
    if word.len() > MAX_WORD {
        return false;
    }
    if !word.is_ascii() {
        return test(&word.to_lowercase());
    }
    let lower = &mut [0; MAX_WORD][..word.len()];
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    str::from_utf8(lower).is_ok_and(test)
}

/// Titles that count only with a capital, since some are also words.
pub(super) static TITLES: WordSet = WordSet::new(
    "adm amb asst atty brig capt cdr cmdr col comdr cpl cpt det ens fr gen gov hon insp lieut lt maj messrs mmes msgr mt
     pfc pres pvt rep reps rev revd rt sen sens sgt spc supt treas ven
     hr frl dipl dir pfr obl hptm
     mme mlle mlles pr ste
     sr sra sras sres srta dra dña lic lcdo lcda arq gral cnel tte excmo excma ilmo exmo exma profa eng sto sta
     avv arch geom rag egr gent spett
     dhr mevr mw ir doç yrd",
);

/// These abbreviations need something after them, whether or not they have a capital.
pub(super) static LEADING: WordSet = WordSet::new(
    "mr mrs ms dr drs prof profs e.g eg i.e cf vs viz approx appr incl excl esp w/o a.k.a
     z.b d.h bzw bspw ca evtl ggf inkl exkl sog vgl zzgl insb ehem gem geb
     p.ex env aprox p.ej ej dott dott.ssa prof.ssa sig.ra sigg ing mgr
     bijv bv o.a d.w.z f.eks bl.a t.ex dvs jf np tzw tzn m.in inż hab św ul tj např tzv örn esim
     ул пр просп пер пл им тов проф акад доц св напр т.е т.к т.н т.ч ср вул гр
     δρ καθ π.χ डॉ प्रो श्री पं",
);

/// Leading abbreviations that are also acronyms or units, such as "MR" in a heart report, or "ms".
pub(super) static ACRONYMS: WordSet = WordSet::new("mr ms sr pr hr rt lt mt ca ir mw bv");

/// These end a sentence only if the next word clearly starts one.
pub(super) static AMBIGUOUS: WordSet = WordSet::new(
    "st ft ave av avda co bros dept univ assn assoc inst govt natl intl est al ed eds op cit ibid misc resp orig
     jan feb apr aug sep sept oct nov dec okt dez tue tues thu thur thurs fri calif fla
     abn ant avg bil def eval ext hx inf int lat max min mod neg obv occ pos rec rel sev sig sm sup sym sx
     str allg bes eig einschl entspr mio mrd mind u.a od hl ud uds vd cía pág apt
     гг вв см ок англ нем фр лат греч обл пос дер стр рис табл тыс млн млрд род чел",
);

/// These end a sentence if a capitalized word follows.
pub(super) static TRAILING: WordSet =
    WordSet::new("etc inc ltd corp jr esq usw ecc enz osv itd itp atd т.д т.п др руб коп долл κλπ");

/// These are abbreviations if a number follows, as in "No. 5".
pub(super) static BEFORE_NUMBERS: WordSet = WordSet::new(
    "no nos nr num núm art arts fig figs tab vol vols ch chap cap sec sect para par eq eqs eqn ref refs p pp pg pag págs
     ver ex app ann ser suppl tel ext rm mar jun jul abb abs anm aufl bd kap ziff blz rys ст гл кв",
);

/// After these, one letter is a name and no initial: "vitamin C".
pub(super) static LETTERED: WordSet = WordSet::new(
    "annex appendix area axis bay block building category class column exhibit factor figure gate grade group hepatitis
     level model option panel part phase plan point row schedule section series size stage table type unit vitamin zone",
);

/// After these German words, a number with a stop is an ordinal.
pub(super) static BEFORE_ORDINALS: WordSet = WordSet::new(
    "der die das dem den des am im ins vom zum zur beim ein eine einem einen einer eines sein seine seinem seinen seiner
     seines ihr ihre ihrem ihren ihrer ihres jede jeden jedem jeder jedes",
);

/// These go on from an ordinal or a time of day: months, centuries, days of the week and time zones.
pub(super) static CALENDAR: WordSet = WordSet::new(
    "januar jänner februar märz april mai juni juli august september oktober november dezember desember marts mars maj
     jahrhundert jahrhunderts jh jahrtausend jahrestag geburtstag auflage platz weltkrieg yüzyıl dünya
     monday tuesday wednesday thursday friday saturday sunday eastern pacific gmt utc est edt cst cdt pst pdt cet",
);

/// With a capital, these start a sentence far more often than they go on with a name.
pub(super) static SENTENCE_STARTERS: WordSet = WordSet::new(
    "a after all also although an and as at because before both but by during each for from he her here his how however
     i if in it its many meanwhile most my now on our she since so some that the their then there these they this those
     thus today we what when where which while who why with yet you
     aber auch das der die diese dieser doch ein eine er es ich im nach sie und wir
     ce cette dans elle elles il ils je les mais nous une el ella esta este las los pero una não ele ela het hij zij
     det han hun jeg в и на но он она они оно это мы я после однако",
);

/// Words that qualify a finding, which writers of notes cut short wherever they like. The bar marks the shortest cut:
/// `poss|ible` stands for "poss", "possi", "possib" and "possibl".
const CLIPPED: &str = "
    abnor|mal addit|ional anter|ior appar|ent apprec|iable approx|imately assoc|iated aud|ible bilat|eral chron|ic
    clin|ically consid|erable contin|uous cont|inued defin|itive demonstr|able detec|table diag|nosis discern|ible
    doc|umented evid|ence excessiv|e extens|ive ident|ifiable indic|ation insig|nificant intermit|tent meas|urable
    minim|al moder|ate negat|ive negl|igible nonsig|nificant notab|le notic|eable obvi|ous occas|ional pathol|ogical
    percep|tible poss|ible poten|tial prev|ious prob|able recurr|ent relev|ant remarkab|le resid|ual signi|ficant
    subst|antial suff|icient sugg|estive susp|ected suspic|ious sympt|oms unlik|ely vis|ible";

/// Cuts of the words in [`CLIPPED`] that are words themselves, and so no abbreviations.
static WHOLE_WORDS: WordSet = WordSet::new(
    "addition audi clinic clinical consider continue detect discern document notice occasion potent suggest suspect
     symptom approximate associate unlike",
);

/// Whether a word is a qualifier cut short, as "signif" and "signific" are.
pub(super) fn is_clipped(word: &str) -> bool {
    static CUTS: OnceBox<HashSet<String, foldhash::fast::RandomState>> = OnceBox::new();
    let cuts = CUTS.get_or_init(|| {
        let mut cuts = HashSet::default();
        for (stem, rest) in CLIPPED.split_whitespace().filter_map(|entry| entry.split_once('|')) {
            cuts.extend((0..rest.len()).map(|len| format!("{stem}{}", &rest[..len])));
        }
        cuts.retain(|cut: &String| !WHOLE_WORDS.contains(cut));
        Box::new(cuts)
    });
    with_lower_case(word, |lower| cuts.contains(lower))
}
