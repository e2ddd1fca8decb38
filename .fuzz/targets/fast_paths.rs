//! Compares the fast paths with the plain one on any text, for each tokenizer.json in the folder that `MODELS` names.
//!
//! The first byte of an input picks the tokenizer, the second picks the request, and the rest is the text.
#![no_main]

use std::cell::RefCell;
use std::path::Path;

use spanloom_core::spec::Spec;
use spanloom_core::{Engine, Scratch};

/// A tokenizer with its cache, which is kept from input to input so that it fills up.
struct Model {
    engine: Engine,
    scratch: Scratch,
}

thread_local! {
    static MODELS: RefCell<Vec<Model>> = RefCell::new(load_models());
}

fn load_models() -> Vec<Model> {
    let folder = std::env::var("MODELS").expect("MODELS must name a folder");
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    // A saved input must pick the same tokenizer on every run.
    paths.sort();
    paths.iter().map(|path| load_model(path)).collect()
}

fn load_model(path: &Path) -> Model {
    let json = std::fs::read_to_string(path).unwrap();
    let engine = Engine::new(Spec::from_json(&json).unwrap()).unwrap();
    Model { engine, scratch: Scratch::default() }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [model_choice, request_choice, text @ ..] = data {
        MODELS.with_borrow_mut(|models| {
            let index = usize::from(*model_choice) % models.len();
            let Model { engine, scratch } = &mut models[index];
            spanloom_fuzz::compare_paths(engine, &String::from_utf8_lossy(text), *request_choice, scratch);
        });
    }
});
