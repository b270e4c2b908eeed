//! Reading a folder.

use super::by_path;
use super::open_file::OpenFile;
use crate::descriptor;
use crate::errno::{Result, c};
use burrow_abi::files::{MAX_DATA, Request};
use libc::{c_char, c_int, dirent};
use std::{ptr, vec};

/// C's `DIR`. It has the names that the folder had when it was opened.
pub struct Listing {
    descriptor: c_int,
    names: vec::IntoIter<Vec<u8>>,
    entry: dirent,
}

fn names(descriptor: c_int) -> Result<Vec<Vec<u8>>> {
    let (folder, mut names, mut data) = (OpenFile::get(descriptor)?, Vec::new(), vec![0; MAX_DATA]);
    loop {
        let request = Request::List { path: folder.place.within(), skip: names.len() };
        let len = folder.place.mount().transfer(request, &[], &mut data)?.number as usize;
        let Some((_, some)) = data[..len].split_last() else { return Ok(names) };
        names.extend(some.split(|&byte| byte == 0).map(Vec::from));
    }
}

export! {
    fn fdopendir(descriptor: c_int) -> Option<Box<Listing>> {
        let names = names(descriptor).inspect_err(|&error| _ = c::<c_int>(Err(error))).ok()?;
        // A type of 0 says that it is unknown, so `std` asks if it needs to know.
        Some(Box::new(Listing { descriptor, names: names.into_iter(), entry: std::mem::zeroed() }))
    }

    fn opendir(path: *const c_char) -> Option<Box<Listing>> {
        let descriptor @ 0.. = by_path::open(path, libc::O_DIRECTORY, 0) else { return None };
        fdopendir(descriptor).or_else(|| {
            descriptor::close(descriptor);
            None
        })
    }

    fn readdir(listing: &mut Listing) -> *mut dirent {
        let Some(name) = listing.names.next() else { return ptr::null_mut() };
        let places = listing.entry.d_name.iter_mut();
        places.zip(name.into_iter().chain([0])).for_each(|(place, byte)| *place = byte as c_char);
        &mut listing.entry
    }

    fn dirfd(listing: &Listing) -> c_int {
        listing.descriptor
    }

    fn closedir(listing: Box<Listing>) -> c_int {
        descriptor::close(listing.descriptor)
    }
}
