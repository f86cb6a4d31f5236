//! Cache keys. Shared with the build script.

use std::hash::{Hash, Hasher};

pub fn of(ingredients: &impl Hash) -> String {
    let mut hasher = siphasher::sip::SipHasher13::new();
    ingredients.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
