//! mimalloc for a hub, where the system's allocator costs a quarter of the CPU, and the system's for all else, where
//! mimalloc would cost an agent megabytes.

#![allow(unsafe_code, reason = "an allocator cannot be chosen at run time without it")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use libmimalloc_sys::{
    mi_any_heap_contains, mi_free, mi_malloc_aligned, mi_option_allow_thp, mi_option_set, mi_realloc_aligned,
    mi_zalloc_aligned,
};

static IS_FAST: AtomicBool = AtomicBool::new(false);
/// Every block from the system lies between these, and asking mimalloc about a block costs as much as freeing it.
static LOWEST: AtomicUsize = AtomicUsize::new(usize::MAX);
static HIGHEST: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Chosen = Chosen;

/// Call it before any thread is started. There is no way back.
pub fn favour_speed() {
    // Most of each connection's buffers is never touched, and huge pages would make it resident.
    // SAFETY: it sets a number, which no other thread is there to read.
    unsafe { mi_option_set(mi_option_allow_thp, 0) };
    IS_FAST.store(true, SeqCst);
}

struct Chosen;

fn from_system(block: *mut u8) -> *mut u8 {
    if !(LOWEST.load(SeqCst)..=HIGHEST.load(SeqCst)).contains(&block.addr()) {
        LOWEST.fetch_min(block.addr(), SeqCst);
        HIGHEST.fetch_max(block.addr(), SeqCst);
    }
    block
}

fn is_from_mimalloc(block: *mut u8) -> bool {
    let may_be_from_system = || (LOWEST.load(SeqCst)..=HIGHEST.load(SeqCst)).contains(&block.addr());
    // SAFETY: it only looks the address up.
    IS_FAST.load(SeqCst) && (!may_be_from_system() || unsafe { mi_any_heap_contains(block.cast()) })
}

// SAFETY: both keep the trait's promises, and each block goes back to the one that it came from.
unsafe impl GlobalAlloc for Chosen {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if IS_FAST.load(SeqCst) {
                mi_malloc_aligned(layout.size(), layout.align()).cast()
            } else {
                from_system(System.alloc(layout))
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if IS_FAST.load(SeqCst) {
                mi_zalloc_aligned(layout.size(), layout.align()).cast()
            } else {
                from_system(System.alloc_zeroed(layout))
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if is_from_mimalloc(block) {
                mi_realloc_aligned(block.cast(), size, layout.align()).cast()
            } else {
                from_system(System.realloc(block, layout, size))
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { if is_from_mimalloc(block) { mi_free(block.cast()) } else { System.dealloc(block, layout) } }
    }
}
