//! A fuzzer's input, read as a series of choices. Once it runs out, each is the first on offer.

use arbitrary::Unstructured;

pub(crate) struct Dice<'a>(Unstructured<'a>);

impl<'a> Dice<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Self {
        Self(Unstructured::new(input))
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0.choose_index(bound).unwrap_or(0)
    }

    pub(crate) fn once_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub(crate) fn bytes(&mut self, most: usize) -> &'a [u8] {
        let length = self.below(most + 1).min(self.0.len());
        self.0.bytes(length).unwrap_or_default()
    }

    /// One of the words or, now and then, whatever the input holds.
    pub(crate) fn word(&mut self, words: &[&str]) -> String {
        match self.once_in(8) {
            true => String::from_utf8_lossy(self.bytes(24)).into_owned(),
            false => self.pick(words).to_owned(),
        }
    }

    /// Between one and `most` words, joined.
    pub(crate) fn words(&mut self, words: &[&str], most: usize, separator: &str) -> String {
        Vec::from_iter((0..=self.below(most)).map(|_| self.word(words))).join(separator)
    }
}
