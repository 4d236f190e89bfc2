#!/usr/bin/env bash
# The kinds of archive that `entry` and `libc` read, each under a name that says nothing of its kind.
# rootfs/rootfs has how they are laid over each other.
# shellcheck disable=SC2016 # Dollars are the assembler's.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# make_tree: ./tree, with a program, a library, a link and a text file.
make_tree() {
    need x86_64-linux-gnu-gcc bsdtar
    mkdir -p tree/bin tree/lib scratch
    export TMPDIR=$PWD/scratch
    x86_64-linux-gnu-gcc -nostdlib -static -o tree/bin/program -x assembler - \
        <<<'.globl _start; _start: mov %rsp, %rdi; and $-16, %rsp; call 1f; hlt; 1: jmp 1b'
    x86_64-linux-gnu-gcc -nostdlib -shared -o tree/lib/library -x assembler - <<<ret
    ln -s /bin/program tree/link
    seq 20000 >tree/text
}

# expect_tree ARCHIVE
expect_tree() {
    run corewind entry --json "$1"
    expect_status 0
    expect_json '[.files[] | .path + " " + .verdict] | join(", ")' \
        "$1:/bin/program stub, $1:/lib/library none"
    expect_equal "" "$(ls -A scratch)"
}

test_a_tarball_is_read_in_any_usual_compression() {
    local option
    make_tree
    for option in --format={ustar,pax,gnutar} --{gzip,bzip2,xz,zstd,lz4,lzip,lzma,compress}; do
        bsdtar -c "$option" -f input -C tree .
        expect_tree input
    done
}

test_table_checks_the_files_of_an_archive() {
    make_tree
    x86_64-linux-gnu-gcc -nostdlib -shared -o tree/lib/library -x assembler - \
        <<<'.cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; ud2; .cfi_endproc'
    bsdtar -czf input -C tree lib
    run corewind table --check input
    expect_status 0
    expect_last_line "1 file: 2 rows compared with libdw, 0 unsupported, 0 different"
}

make_deb() {
    need dpkg-deb
    mkdir -p tree/DEBIAN
    chmod 755 tree/DEBIAN
    printf '%s\n' 'Package: a' 'Version: 1' 'Architecture: all' 'Maintainer: a' 'Description: a' \
        >tree/DEBIAN/control
    printf '#!/bin/sh\ntouch %s/installed\n' "$PWD" | install /dev/stdin tree/DEBIAN/postinst
    dpkg-deb "-Z$1" --build tree input >/dev/null
}

test_a_debian_package_is_read_and_not_installed() {
    local compression
    make_tree
    for compression in none gzip xz; do
        make_deb "$compression"
        expect_tree input
    done
    [[ ! -e installed ]] || fail "its script ran"
}

# The signature and the control data are each a gzip member with a tar that lacks its end.
test_an_alpine_package_is_read_past_its_first_gzip_member() {
    local name
    make_tree
    for name in .SIGN.RSA.key.pub .PKGINFO; do
        echo text >"$name"
        tar -b1 -c "$name" | head -c -1024 | gzip
    done >input
    bsdtar -c --format=pax -C tree bin lib link | gzip >>input
    expect_tree input
}

# A lead of 96 bytes, an empty signature and header, and a cpio archive. In that, only the last of a
# file's hard links has its bytes.
test_an_rpm_package_is_read_with_its_hard_links() {
    make_tree
    ln tree/bin/program tree/bin/second
    {
        printf '\xed\xab\xee\xdb\x03' && head -c 91 /dev/zero
        printf '\x8e\xad\xe8\x01\0\0\0\0\0\0\0\0\0\0\0\0%.0s' signature header
        bsdtar -c --format=newc -C tree . | xz
    } >input
    run corewind entry --json input
    expect_json '[.files[] | .path + " " + .verdict] | join(", ")' \
        "input:/bin/program stub, input:/bin/second stub, input:/lib/library none"
}

test_a_conda_package_is_read_without_its_info() {
    make_tree
    echo '{"conda_pkg_format_version": 2}' >metadata.json
    bsdtar -c --zstd -f pkg-a-1-0.tar.zst -C tree .
    bsdtar -c --zstd -f info-a-1-0.tar.zst tree
    bsdtar -c --format=zip --options zip:compression=store -f input metadata.json ./*.zst
    expect_tree input
}

# make_layers: ./lower and ./upper, which together are the tree.
make_layers() {
    make_tree
    mkdir -p base/lib
    cp tree/bin/program base/removed
    cp tree/bin/program base/lib/hidden
    touch tree/.wh.removed tree/lib/.wh..wh..opq
    bsdtar -cf lower -C base .
    bsdtar -czf upper -C tree .
}

# expect_image: of ./image, as it is and as a tar.
expect_image() {
    expect_tree image
    bsdtar -cf input -C image .
    expect_tree input
}

test_an_image_of_an_old_docker_is_read() {
    make_layers
    mkdir -p image/{1,2}
    mv lower image/2/layer.tar
    mv upper image/1/layer.tar
    echo '[{"RepoTags": ["a:1"], "Layers": ["2/layer.tar", "1/layer.tar"]}, {"Layers": []}]' \
        >image/manifest.json
    expect_image
    expect_stderr "corewind: input holds 2 images; only a:1 is read"
}

# add_blob FILE: moves it into the image, and prints its descriptor.
add_blob() {
    local hash
    hash=$(sha256sum "$1" | cut -d' ' -f1)
    mkdir -p image/blobs/sha256
    mv "$1" "image/blobs/sha256/$hash"
    echo "{\"digest\": \"sha256:$hash\"}"
}

test_an_oci_layout_and_an_image_of_a_new_docker_are_read() {
    local layers
    make_layers
    layers="[$(add_blob lower), $(add_blob upper)]"
    echo "{\"layers\": $layers}" >native
    echo '{"layers": []}' >foreign
    { add_blob foreign && add_blob native; } | jq -s --arg arch "$(dpkg --print-architecture)" \
        '.[0].platform.architecture = "s390x" | .[1].platform.architecture = $arch | {manifests: .}' \
        >image/index.json
    echo '{"imageLayoutVersion": "1.0.0"}' >image/oci-layout
    expect_image
    jq '[{Layers: map("blobs/" + (.digest | sub(":"; "/")))}]' <<<"$layers" >image/manifest.json
    expect_image
    expect_stderr ""
}

test_files_where_no_process_starts_are_only_counted_unless_they_are_named() {
    make_tree
    bsdtar -cf input -C tree .
    run corewind entry input tree tree/lib/library
    expect_equal "input:/bin/program tree/bin/program tree/lib/library none" \
        "$(awk '{ print $NF }' "$STDOUT" | xargs)"
    expect_last_line "5 files: 0 cfi, 2 stub, 0 unrecognised, 3 none"
    run corewind entry --explain input
    expect_in "$STDOUT" input:/lib/library
}

test_static_libraries_jars_and_compressed_text_are_passed_over() {
    make_tree
    ar rc static tree/bin/program
    gzip -c tree/text >packed
    bsdtar -c --format=zip -f jar tree
    touch empty
    run corewind entry --json static jar packed empty tree/bin/program
    expect_status 0
    expect_json '[.files[].path]' '["tree/bin/program"]'
}

test_an_archive_that_is_cut_off_is_named_and_does_not_stop_the_others() {
    local option
    make_tree
    for option in --format=pax --{gzip,bzip2,xz,zstd}; do
        bsdtar -c "$option" -f whole -C tree .
        head -c $(($(stat -c %s whole) / 2)) whole >input
        run corewind entry input whole
        expect_error "input: " "cut off or damaged"
        expect_in "$STDOUT" whole:/bin/program
    done
    make_deb xz
    truncate -s -100 input
    run corewind entry input
    expect_error "input: data.tar.xz: cut off or damaged"
    truncate -s 72 input # The magic, and debian-binary.
    run corewind entry input
    expect_error "input: cut off before data.tar"
}

test_a_gzip_checksum_that_differs_is_refused() {
    make_tree
    bsdtar -c --gzip --options compression-level=0 -f whole -C tree .
    expect_tree whole
    sed 's/^12345$/54321/' whole >input
    run corewind entry input
    expect_error "input: cut off or damaged: incorrect data check"
}

test_a_damaged_member_is_named_by_its_path_in_the_archive() {
    make_tree
    truncate -s 30 tree/bin/program
    bsdtar -cf input -C tree .
    run corewind entry input
    expect_error "corewind: input:/bin/program: "
}

test_a_size_past_the_limit_is_refused_before_it_is_unpacked() {
    truncate -s 17G huge
    tar --sparse -cf input huge
    run corewind entry input
    expect_error "input: huge: more than 16 GiB of files, which is the limit"
}

test_too_many_members_are_refused() {
    need zstd
    mkdir directory
    tar -b1 -c directory | head -c -1024 >member
    for _ in {1..10}; do cat member member >twice && mv twice member; done
    zstd -q member
    for _ in {1..513}; do echo member.zst; done | xargs cat >input
    run corewind entry input
    expect_error "input: more than 524288 members, which is the limit"
}

test_a_full_scratch_directory_is_named() {
    make_tree
    bsdtar -czf input -C tree .
    run with_file_limit 8 corewind entry input
    expect_error "input: " "unpacking it under \$TMPDIR: cannot write"
}

run_tests "$@"
