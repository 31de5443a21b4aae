//! Text to tokens and back, by a model's `tokenizer.json`.

use std::path::Path;

use tokenizers::{DecodeOptions, EncodeOptions, Override};
use warpcamp_text::files::At;

use crate::config::Config;
use crate::error::Error;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    vocab: usize,
}

impl Tokenizer {
    pub const FILE: &str = "tokenizer.json";

    pub fn read(folder: &Path, config: &Config) -> Result<Self, Error> {
        let path = folder.join(Self::FILE);
        let text = warpcamp_text::decode(&std::fs::read(&path).at("read", &path)?);
        let inner = tokenizers::from_str(&text).map_err(|cause| Error::malformed(&path, cause))?;
        Ok(Self { inner, vocab: config.vocab })
    }

    /// With whatever token the model expects a text to start with.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>, Error> {
        // A file saved during training may ask for padding and truncation.
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        options.truncation = Override::Off;
        let encodings = self.inner.encode(text, &options).wait().map_err(Error::Text)?;
        let tokens: Vec<_> = encodings.iter().flat_map(|one| one.ids()).copied().collect();
        match tokens.iter().find(|&&token| token as usize >= self.vocab) {
            Some(&token) => Err(Error::UnknownToken { token, vocab: self.vocab }),
            None => Ok(tokens),
        }
    }

    /// Leaves out special tokens, such as the one that ends a text.
    pub fn decode(&self, tokens: &[u32]) -> Result<String, Error> {
        self.inner.decode(tokens, &DecodeOptions::default()).map_err(Error::Text)
    }
}
