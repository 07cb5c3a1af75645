/**:
  ros__parameters:
    model_params:
      class_names: [CAR, BICYCLE, PEDESTRIAN]
      downsample_factor: 2
      encoder_in_feature_size: 9
      max_voxel_size: 40000
      point_cloud_range: [-76.8, -76.8, -2.5, 76.8, 76.8, 4.5]
      point_feature_size: 4
      voxel_size: [0.32, 0.32, 7.0]
