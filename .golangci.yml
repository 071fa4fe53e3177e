version: "2"

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, gocritic, intrange, lll, modernize, nilerr, revive, unconvert, unparam, usetesting]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    errcheck:
      # A failure to free a resource cannot be handled. Writes to files are checked in engine/fsutil.
      exclude-functions:
        - (*github.com/yalue/onnxruntime_go.CUDAProviderOptions).Destroy
        - (*github.com/yalue/onnxruntime_go.DynamicAdvancedSession).Destroy
        - (*github.com/yalue/onnxruntime_go.RunOptions).Destroy
        - (*github.com/yalue/onnxruntime_go.SessionOptions).Destroy
        - (github.com/yalue/onnxruntime_go.Value).Destroy
    depguard:
      rules:
        utilities:
          list-mode: lax
          files: ["${base-path}/engine/{parallel,queue,textfile,textutil}/**", "${base-path}/engine/fsutil/*.go",
            "${base-path}/assets/**", "!$test"]
          deny: &upwards [{pkg: eddy/, desc: an import only points down the table in docs/architecture.md}]
        tensor:
          list-mode: lax
          files: ["${base-path}/engine/tensor/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/parallel]
        appconfig:
          list-mode: lax
          files: ["${base-path}/engine/{appconfig,storage}/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil, eddy/engine/appconfig, eddy/engine/storage]
        filehash:
          list-mode: lax
          files: ["${base-path}/engine/filehash/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil, eddy/engine/storage, eddy/engine/parallel]
        numerics:
          list-mode: lax
          files: ["${base-path}/engine/{imageproc,sampling}/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/tensor, eddy/engine/parallel]
        weights:
          list-mode: lax
          files: ["${base-path}/engine/weights/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/weights/pickle, eddy/engine/weights/gguf, eddy/engine/tensor, eddy/engine/parallel,
            eddy/engine/fsutil, eddy/engine/filehash]
        graph:
          list-mode: lax
          files: ["${base-path}/engine/graph/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/graph, eddy/engine/weights, eddy/engine/tensor, eddy/engine/parallel, eddy/engine/fsutil,
            eddy/engine/filehash]
        device:
          list-mode: lax
          files: ["${base-path}/engine/device/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/device, eddy/engine/graph, eddy/engine/weights, eddy/engine/tensor, eddy/engine/fsutil,
            eddy/engine/appconfig, eddy/engine/storage, eddy/engine/filehash]
        imagestore:
          list-mode: lax
          files: ["${base-path}/engine/imagestore/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil, eddy/engine/storage, eddy/engine/filehash, eddy/engine/imageproc]
        imagegrid:
          list-mode: lax
          files: ["${base-path}/engine/{imagegrid,thumbnail}/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil, eddy/engine/storage, eddy/engine/filehash]
        request:
          list-mode: lax
          files: ["${base-path}/engine/request/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil, eddy/engine/storage, eddy/engine/filehash, eddy/engine/imageproc,
            eddy/engine/imagestore, eddy/engine/sampling, eddy/engine/textutil]
        engine:
          list-mode: lax
          files: ["${base-path}/engine/*.go", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil, eddy/engine/filehash, eddy/engine/imageproc,
            eddy/engine/request, eddy/engine/sampling, eddy/engine/tensor]
        memoryplan:
          list-mode: lax
          files: ["${base-path}/engine/{memoryplan,modelcache}/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine$, eddy/engine/device, eddy/engine/imageproc, eddy/engine/request, eddy/engine/sampling,
            eddy/engine/tensor]
        pipeline:
          list-mode: lax
          files: ["${base-path}/engine/pipeline/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine$, eddy/engine/device, eddy/engine/filehash, eddy/engine/imageproc, eddy/engine/imagestore,
            eddy/engine/memoryplan, eddy/engine/request, eddy/engine/sampling, eddy/engine/tensor, eddy/engine/textutil]
        gallery:
          list-mode: lax
          files: ["${base-path}/engine/gallery/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine$, eddy/engine/fsutil, eddy/engine/filehash, eddy/engine/imageproc,
            eddy/engine/request, eddy/engine/textutil, eddy/engine/thumbnail]
        metadata:
          list-mode: lax
          files: ["${base-path}/engine/metadata/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine$, eddy/engine/fsutil, eddy/engine/gallery, eddy/engine/imageproc, eddy/engine/request,
            eddy/engine/textutil]
        sweep:
          list-mode: lax
          files: ["${base-path}/engine/sweep/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine$, eddy/engine/fsutil, eddy/engine/filehash, eddy/engine/gallery,
            eddy/engine/imagegrid, eddy/engine/modelcache, eddy/engine/pipeline, eddy/engine/request,
            eddy/engine/textfile, eddy/engine/textutil]
        simulation:
          list-mode: lax
          files: ["${base-path}/engine/simulation/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/request, eddy/engine/sampling, eddy/engine/tensor]
        hub:
          list-mode: lax
          files: ["${base-path}/models/{hub,tokenizer}/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil]
        discovery:
          list-mode: lax
          files: ["${base-path}/models/discovery/**", "!$test"]
          deny: *upwards
          allow: [eddy/models/hub, eddy/engine/weights, eddy/engine/fsutil, eddy/engine/filehash,
            eddy/engine/appconfig/configtest]
        prompt:
          list-mode: lax
          files: ["${base-path}/models/prompt/**", "!$test"]
          deny: *upwards
          allow: [eddy/models/tokenizer, eddy/engine/tensor]
        lora:
          list-mode: lax
          files: ["${base-path}/models/lora/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/weights, eddy/engine/tensor, eddy/engine/fsutil, eddy/engine/filehash]
        scheduler:
          list-mode: lax
          files: ["${base-path}/models/scheduler/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine$, eddy/engine/fsutil, eddy/engine/request, eddy/engine/sampling, eddy/engine/tensor]
        networks:
          list-mode: lax
          files: ["${base-path}/models/{clip,mmdit,nn,qwen,t5,unet,vae}/**", "!$test"]
          deny: *upwards
          allow: [eddy/models/nn, eddy/engine/graph, eddy/engine/tensor, eddy/engine/weights]
        model-files:
          list-mode: lax
          files:
            ["${base-path}/models/{catalog,checkpoint,components,contenthash,diffusers,download,locator,modelconfig}/**",
            "!$test"]
          deny: *upwards
          allow: [eddy/engine, eddy/models/catalog, eddy/models/checkpoint, eddy/models/components,
            eddy/models/contenthash, eddy/models/diffusers, eddy/models/download, eddy/models/locator,
            eddy/models/modelconfig, eddy/models/discovery, eddy/models/hub, eddy/models/scheduler,
            eddy/models/tokenizer]
        model-runtimes:
          list-mode: lax
          files:
            ["${base-path}/models/{family,autoencoder,featurecache,onnxnetwork,overrides,runner,textencoder,trainable}/**",
            "!$test"]
          deny: *upwards
          allow: [eddy/engine, eddy/models/autoencoder, eddy/models/featurecache, eddy/models/onnxnetwork,
            eddy/models/overrides, eddy/models/runner, eddy/models/textencoder, eddy/models/trainable,
            eddy/models/catalog, eddy/models/checkpoint, eddy/models/components, eddy/models/contenthash,
            eddy/models/diffusers, eddy/models/download, eddy/models/locator, eddy/models/modelconfig, eddy/models/clip,
            eddy/models/mmdit, eddy/models/nn, eddy/models/qwen, eddy/models/t5, eddy/models/unet, eddy/models/vae,
            eddy/models/discovery, eddy/models/hub, eddy/models/lora, eddy/models/prompt, eddy/models/scheduler,
            eddy/models/tokenizer]
        families:
          list-mode: lax
          files: ["${base-path}/models/*/**", "!${base-path}/models/{clip,mmdit,nn,qwen,t5,unet,vae}/**",
            "!${base-path}/models/{discovery,hub,lora,prompt,scheduler,tokenizer}/**",
            "!${base-path}/models/{catalog,checkpoint,components,contenthash,diffusers,download,locator,modelconfig}/**",
            "!${base-path}/models/{autoencoder,featurecache,onnxnetwork,overrides,runner,textencoder,trainable}/**",
            "!${base-path}/models/{family,filematch}/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine, eddy/models/family, eddy/models/flowpipeline, eddy/models/autoencoder,
            eddy/models/featurecache, eddy/models/onnxnetwork, eddy/models/overrides, eddy/models/runner,
            eddy/models/textencoder, eddy/models/trainable, eddy/models/catalog, eddy/models/checkpoint,
            eddy/models/components, eddy/models/contenthash, eddy/models/diffusers, eddy/models/download,
            eddy/models/locator, eddy/models/modelconfig, eddy/models/clip, eddy/models/mmdit, eddy/models/nn,
            eddy/models/qwen, eddy/models/t5, eddy/models/unet, eddy/models/vae, eddy/models/discovery, eddy/models/hub,
            eddy/models/lora, eddy/models/prompt, eddy/models/scheduler, eddy/models/tokenizer]
        models:
          list-mode: lax
          files: ["${base-path}/models/*.go", "${base-path}/models/filematch/**", "!$test"]
          deny: *upwards
          allow: [eddy/models, eddy/engine]
        dataset:
          list-mode: lax
          files: ["${base-path}/training/dataset/**", "!$test"]
          deny: *upwards
          allow: [eddy/engine/fsutil, eddy/engine/filehash, eddy/engine/imageproc,
            eddy/engine/tensor, eddy/engine/textfile, eddy/engine/thumbnail]
        training:
          list-mode: lax
          files: ["${base-path}/training/**", "!$test"]
          deny: *upwards
          allow: [eddy/training, eddy/models, eddy/engine]
        ui:
          list-mode: lax
          files: ["${base-path}/ui/**", "!${base-path}/ui/screenshots/**", "!$test"]
          deny: *upwards
          allow: [eddy/ui/, eddy/training, eddy/models, eddy/engine, eddy/assets$]
        screenshots:
          list-mode: lax
          files: ["${base-path}/ui/screenshots/**", "!$test"]
          deny: *upwards
          allow: [eddy/ui, eddy/models$, eddy/engine/appconfig, eddy/engine/storage, eddy/engine/fsutil]
        fyne:
          files: ["!${base-path}/ui/**"]
          deny: &fyne [{pkg: fyne.io, desc: only ui imports Fyne}]
        cli:
          files: ["${base-path}/ui/cli/**"]
          deny: *fyne
        binding:
          files: ["!${base-path}/engine/device/*.go"]
          deny: [{pkg: github.com/yalue/onnxruntime_go, desc: only engine/device imports ONNX Runtime}]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-same-issues: 0
