/* Encoding and decoding a picture, for the test and the benchmark. */
#ifndef BOBBIN_TESTS_ADAPTERS_JXL_WORK_H
#define BOBBIN_TESTS_ADAPTERS_JXL_WORK_H

#include "algo_support.h"

#include <bobbin/jxl.h>
#include <jxl/decode.h>
#include <jxl/encode.h>
#include <jxl/thread_parallel_runner.h>

static const JxlPixelFormat rgb = {3, JXL_TYPE_UINT8, JXL_NATIVE_ENDIAN, 0};

typedef struct {
    JxlParallelRunner run;
    void *opaque;
} runner;

typedef struct {
    uint8_t *data;
    size_t size;
} bytes;

static inline void check_same_and_free(bytes made, bytes expected) {
    CHECK_EQ(made.size, expected.size);
    CHECK_OK(memcmp(made.data, expected.data, made.size));
    free(made.data);
}

static inline bytes picture_make(uint32_t side) {
    bytes pixels = {zeroed((size_t)side * side, 3), (size_t)side * side * 3};
    uint64_t seed = side;
    for (size_t i = 0; i < pixels.size; i++)
        pixels.data[i] = (uint8_t)(i / 3 % side * (i % 3 + 1) / 4 + i / 3 / side / 2 + random_below(&seed, 12));
    return pixels;
}

static inline bytes picture_encode(runner threads, bytes pixels, uint32_t side, int effort) {
    JxlEncoder *encoder = JxlEncoderCreate(NULL);
    CHECK_OK(JxlEncoderSetParallelRunner(encoder, threads.run, threads.opaque));
    JxlBasicInfo info;
    JxlEncoderInitBasicInfo(&info);
    info.xsize = info.ysize = side;
    CHECK_OK(JxlEncoderSetBasicInfo(encoder, &info));
    JxlColorEncoding color;
    JxlColorEncodingSetToSRGB(&color, JXL_FALSE);
    CHECK_OK(JxlEncoderSetColorEncoding(encoder, &color));
    JxlEncoderFrameSettings *settings = JxlEncoderFrameSettingsCreate(encoder, NULL);
    CHECK_OK(JxlEncoderFrameSettingsSetOption(settings, JXL_ENC_FRAME_SETTING_EFFORT, effort));
    CHECK_OK(JxlEncoderAddImageFrame(settings, &rgb, pixels.data, pixels.size));
    JxlEncoderCloseInput(encoder);
    uint8_t *file = zeroed(pixels.size, 1);
    uint8_t *next = file;
    size_t room = pixels.size;
    CHECK_OK(JxlEncoderProcessOutput(encoder, &next, &room));
    JxlEncoderDestroy(encoder);
    return (bytes){file, pixels.size - room};
}

static inline bytes picture_decode(runner threads, bytes file) {
    JxlDecoder *decoder = JxlDecoderCreate(NULL);
    CHECK_OK(JxlDecoderSetParallelRunner(decoder, threads.run, threads.opaque));
    CHECK_OK(JxlDecoderSubscribeEvents(decoder, JXL_DEC_FULL_IMAGE));
    CHECK_OK(JxlDecoderSetInput(decoder, file.data, file.size));
    CHECK_EQ(JxlDecoderProcessInput(decoder), JXL_DEC_NEED_IMAGE_OUT_BUFFER);
    bytes pixels;
    CHECK_OK(JxlDecoderImageOutBufferSize(decoder, &rgb, &pixels.size));
    pixels.data = zeroed(pixels.size, 1);
    CHECK_OK(JxlDecoderSetImageOutBuffer(decoder, &rgb, pixels.data, pixels.size));
    CHECK_EQ(JxlDecoderProcessInput(decoder), JXL_DEC_FULL_IMAGE);
    JxlDecoderDestroy(decoder);
    return pixels;
}

#endif
