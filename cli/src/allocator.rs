//! mimalloc for a hub, where the system's allocator costs a quarter of the CPU, and the system's for all else, where
//! mimalloc would cost an agent megabytes.

#![allow(unsafe_code, reason = "an allocator cannot be chosen at run time without it")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use libmimalloc_sys::{mi_any_heap_contains, mi_free, mi_malloc_aligned, mi_realloc_aligned, mi_zalloc_aligned};

static IS_FAST: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Chosen = Chosen;

/// There is no way back.
pub fn favour_speed() {
    IS_FAST.store(true, SeqCst);
}

struct Chosen;

fn is_mimalloc_block(block: *mut u8) -> bool {
    // SAFETY: it only looks the address up.
    IS_FAST.load(SeqCst) && unsafe { mi_any_heap_contains(block.cast()) }
}

// SAFETY: both keep the trait's promises, and each block goes back to the one that it came from.
unsafe impl GlobalAlloc for Chosen {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if IS_FAST.load(SeqCst) {
                mi_malloc_aligned(layout.size(), layout.align()).cast()
            } else {
                System.alloc(layout)
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if IS_FAST.load(SeqCst) {
                mi_zalloc_aligned(layout.size(), layout.align()).cast()
            } else {
                System.alloc_zeroed(layout)
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if is_mimalloc_block(block) {
                mi_realloc_aligned(block.cast(), size, layout.align()).cast()
            } else {
                System.realloc(block, layout, size)
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { if is_mimalloc_block(block) { mi_free(block.cast()) } else { System.dealloc(block, layout) } }
    }
}
